"""The guide, word for word, against its own Node service."""

import os
import shutil
import socket
import subprocess

import pytest

from manual.test_importing import follow
from support.docs import code_blocks
from support.shared import unavailable

PAGE = "docs/guides/http-api.md"


@pytest.mark.slow
def test_the_guide_reaches_a_confirmed_call(tmp_path):
    if not shutil.which("node"):
        unavailable("Node.js is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["node", "--input-type=module", "--eval", *code_blocks(PAGE, "js")]
    with subprocess.Popen(command, env=os.environ | {"PORT": port}, stdout=subprocess.PIPE) as shop:
        try:
            assert shop.stdout.readline() == b"ready\n"
            address = f"http://127.0.0.1:{port}"
            assert follow(PAGE, tmp_path, SHOP_URL=address, SHOP_TOKEN="example-token") >= 6
        finally:
            shop.kill()

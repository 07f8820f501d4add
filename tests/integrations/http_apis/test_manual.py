"""The guide and the README, word for word, against the guide's Node service."""

import os
import shutil
import socket
import subprocess

import pytest

from manual.test_importing import follow
from support.docs import code_blocks, run_example
from support.shared import unavailable

PAGE = "docs/guides/http-api.md"


@pytest.fixture
def shop_url():
    if not shutil.which("node"):
        unavailable("Node.js is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["node", "--input-type=module", "--eval", *code_blocks(PAGE, "js")]
    with subprocess.Popen(command, env=os.environ | {"PORT": port}, stdout=subprocess.PIPE) as shop:
        try:
            assert shop.stdout.readline() == b"ready\n"
            yield f"http://127.0.0.1:{port}"
        finally:
            shop.kill()


@pytest.mark.slow
def test_the_guide_reaches_a_confirmed_call(shop_url, tmp_path):
    assert follow(PAGE, tmp_path, SHOP_URL=shop_url, SHOP_TOKEN="example-token") >= 6


@pytest.mark.slow
def test_the_readme_alone_reaches_a_confirmed_call(shop_url, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_URL", shop_url)
    assert follow("README.md", tmp_path) == 3
    run_example(*code_blocks("README.md"), {})
    assert capsys.readouterr().out == "NEED_CONFIRM OK\n"

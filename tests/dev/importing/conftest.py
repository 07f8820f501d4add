import pytest
from click.testing import CliRunner
from toolcheck._cli import cli


@pytest.fixture
def run_import(tmp_path):
    """`toolcheck import` into `tmp_path / "schemas"`. Bytes are saved under `name` first."""

    def run(*arguments, data=None, name="tools.json", stdin=None):
        if data is not None:
            (tmp_path / name).write_bytes(data)
            arguments = (tmp_path / name, *arguments)
        words = ["import", *map(str, arguments), "--schemas", str(tmp_path / "schemas")]
        return CliRunner().invoke(cli, words, input=stdin, catch_exceptions=False)

    return run

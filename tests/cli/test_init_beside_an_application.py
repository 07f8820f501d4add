"""`init` hides none of an application's modules, and takes over none of its packages."""

import subprocess
import sys

import pytest

from support.projects import toolcheck


def save(root, file):
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_text("OWN = True\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    "modules",
    [
        ["shop/app.py", "shop/tools.py", "shop/generated.py"],
        ["shop/app/main.py", "shop/tools/get_greeting.py", "shop/generated/client.py"],
        ["shop.py"],
        ["shop/main.py", "src/script.py"],
    ],
)
def test_the_application_and_the_new_tool_both_work(tmp_path, modules):
    root = tmp_path / "shop"
    for file in modules:
        save(root, file)
    assert toolcheck("init", cwd=root).returncode == 0
    assert toolcheck("call", "args.json", cwd=root).returncode == 0
    names = [file.removesuffix(".py").replace("/", ".") for file in modules]
    script = "\n".join(f"from {name} import OWN" for name in names)
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)
    assert not (root / "src/shop").exists()


@pytest.mark.parametrize(("file", "package"), [("shop.py", "shop"), ("src/a/b.py", "a.b.c")])
def test_a_package_that_would_hide_a_module_is_refused(tmp_path, file, package):
    save(tmp_path, file)
    done = toolcheck("init", "--package", package, cwd=tmp_path)
    assert done.returncode == 2 and f"would hide {file}" in done.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / file]

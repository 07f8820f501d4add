"""`toolcheck init`."""

import json
import re
import shlex
import sys
from pathlib import Path

import click

from .._base.extras import require_generator
from .._base.text.yamltext import dump_yaml
from .._dev.codegen.naming import identifier
from .._project.settings import find_project, read_pyproject, settings_in
from .generate import generate
from .options import named_folder
from .terminal import CannotRun, show

# A package with one of these names would hide something that the project needs.
_TAKEN = {"toolcheck", "tests", "schemas", "pytest", "pydantic", "click", *sys.stdlib_module_names}


@click.command("init")
@click.argument("where", required=False, type=click.Path(path_type=Path), metavar="[DIR]")
@click.option("--package", help="The Python package for the tools. By default, the project's name.")
@click.option("--yaml", "as_yaml", is_flag=True, help="Write the first contract as YAML.")
@click.option("--project", "folder", type=click.Path(path_type=Path), hidden=True)
def init_command(
    where: Path | None, package: str | None, as_yaml: bool, folder: Path | None
) -> None:
    """Start a working project: settings, a contract, its handler, a Makefile and tests."""
    require_generator()
    from .._dev.codegen.render import template

    given = where or named_folder(folder)
    root = Path(given or ".").resolve()
    pyproject = read_pyproject(root / "pyproject.toml")
    if settings_in(root / "pyproject.toml") is not None:
        raise CannotRun(f"{root} is a toolcheck project already")
    if not package:
        package = _package_name(pyproject.get("project", {}).get("name") or root.name)
        package += "_tools" if _module_hidden_by(package, root) else ""
    if not all(part.isidentifier() for part in package.split(".")):
        raise CannotRun(f"--package {package} is not the name of a Python package")
    if hidden := _module_hidden_by(package, root):
        raise CannotRun(f"the package {package} would hide {hidden}: choose another --package")
    home = _home(package, root)
    app, tools, generated = (_free_name(root / home, n) for n in ("app", "tools", "generated"))
    files = {
        f"schemas/get_greeting.{'yaml' if as_yaml else 'json'}": "contract.json",
        f"{home}/__init__.py": None,
        f"{home}/{app}.py": "app.py",
        f"{home}/{tools}/__init__.py": None,
        f"{home}/{tools}/get_greeting.py": "handler.py",
        "tests/test_contracts.py": "test_contracts.py",
        "Makefile": "Makefile",
        "args.json": "args.json",
    }
    names = {"package": package, "home": home, "app": app, "tools": tools, "generated": generated}
    for file, source in files.items():
        if not (root / file).exists():
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            text = template(f"init/{source}").render(names) if source else ""
            if file.endswith(".yaml"):
                text = dump_yaml(json.loads(text))
            (root / file).write_bytes(text.encode())
            show(f"wrote {file}")
        elif source:
            show(f"kept {file}, which exists")
    _append(root / ".gitignore", ".toolcheck/\n__pycache__/\n")
    _append(root / "pyproject.toml", template("init/pyproject.toml").render(names))
    generate(find_project(root))
    move = "" if root == Path.cwd() else f"cd {shlex.quote(str(given))} && "
    show(f"Next: {move}toolcheck validate args.json")


def _package_name(project_name: str) -> str:
    name = identifier(re.sub(r"[^A-Za-z0-9]+", "_", project_name), "app")
    return f"{name}_app" if name in _TAKEN else name


def _home(package: str, root: Path) -> str:
    """The package's folder. A `src` beside a package that exists holds something else."""
    top = package.partition(".")[0]
    is_at_root = any((root / top).glob("*.py")) and not (root / "src" / top).is_dir()
    return ("src/" if (root / "src").is_dir() and not is_at_root else "") + package.replace(
        ".", "/"
    )


def _module_hidden_by(package: str, root: Path) -> str | None:
    """Python imports a package in preference to a module of the same name."""
    parts = package.split(".")
    for base in ("", "src/"):
        for depth in range(1, len(parts) + 1):
            name = base + "/".join(parts[:depth])
            if (root / f"{name}.py").is_file() and not (root / name / "__init__.py").exists():
                return f"{name}.py"
    return None


def _free_name(home: Path, name: str) -> str:
    """An application may well have an `app` or `tools` of its own, as a module or a package."""
    modules = [file for file in (home / name).rglob("*.py") if file.is_file()]
    is_ours = name != "app" and any(b"toolcheck" in file.read_bytes() for file in modules)
    is_taken = (home / f"{name}.py").exists() or (bool(modules) and not is_ours)
    return f"toolcheck_{name}" if is_taken else name


def _append(path: Path, text: str) -> None:
    before = path.read_bytes() if path.exists() else b""
    addition = (("\n" if before.endswith(b"\n") else "\n\n") if before else "") + text
    with path.open("ab") as file:
        file.write(addition.replace("\n", "\r\n" if b"\r\n" in before else "\n").encode())
    show(f"{'added to' if before else 'wrote'} {path.name}")

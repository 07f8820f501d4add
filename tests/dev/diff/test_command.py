"""`toolcheck diff` between folders and revisions of a real git repository."""

import subprocess

import pytest
from click.testing import CliRunner
from toolcheck._cli import cli

from support.projects import json_lines, toolcheck, write_json
from support.tools import closed

ROOM = {
    "name": "get_room",
    "risk": "read",
    "parameters": closed(["floor"], floor={"$ref": "../_shared.json#/$defs/Floor"}),
}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")


def write_schemas(folder, top_floor):
    write_json(folder / "房间 rooms/get_room.json", ROOM)
    floor = {"type": "integer", "minimum": 0, "maximum": top_floor}
    write_json(folder / "_shared.json", {"$defs": {"Floor": floor}})


@pytest.fixture
def project(tmp_path):
    """A project in a folder below the top of a repository that has no commit yet."""
    root = tmp_path / "services/hotel"
    write_schemas(root / "schemas", 9)
    (root / "pyproject.toml").write_text("[tool.toolcheck]\n")
    git(tmp_path, "init")
    return root


def test_a_change_in_a_shared_file_is_found_at_its_line(project):
    commit(project)
    assert toolcheck("diff", "HEAD", cwd=project).returncode == 0
    write_schemas(project / "schemas", 8)
    done = toolcheck("diff", "HEAD", "--format", "json", cwd=project / "schemas")
    (finding,) = json_lines(done.stdout)
    assert done.returncode == 1
    assert {key: finding[key] for key in ("tool", "file", "line", "path", "witness")} == {
        "tool": "get_room",
        "file": "schemas/_shared.json",
        "line": 6,
        "path": "/$defs/Floor/maximum",
        "witness": {"floor": 9},
    }
    assert 'witness: {"floor": 9}' in toolcheck("diff", "HEAD", cwd=project).stdout


@pytest.mark.slow
def test_an_annotation_names_the_file_from_the_top_of_the_checkout(project, tmp_path):
    commit(project)
    write_schemas(project / "schemas", 8)
    command = ["diff", "HEAD", "--format", "github", "--project", project]
    done = toolcheck(*command, cwd=tmp_path, env={"GITHUB_WORKSPACE": str(tmp_path)})
    assert done.stdout.startswith("::error file=services/hotel/schemas/_shared.json,line=6,")


@pytest.mark.slow
def test_two_revisions_are_compared_even_if_the_folder_moved(project):
    commit(project)
    git(project, "mv", "schemas", "contracts")
    (project / "pyproject.toml").write_text('[tool.toolcheck]\nschemas = "contracts"\n')
    write_schemas(project / "contracts", 12)
    commit(project)
    assert toolcheck("diff", "HEAD~1", "HEAD", cwd=project).returncode == 0
    assert toolcheck("diff", "HEAD", "HEAD~1", cwd=project).returncode == 1


@pytest.mark.slow
def test_two_folders_need_no_project_or_repository(tmp_path):
    write_schemas(tmp_path / "old", 9)
    write_schemas(tmp_path / "new", 8)
    assert toolcheck("diff", "old", "new", cwd=tmp_path).returncode == 1
    assert toolcheck("diff", "new", "old", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_before_the_first_commit_every_tool_is_new(project):
    done = toolcheck("diff", "HEAD", "--format", "json", cwd=project)
    assert (done.returncode, [f["rule"] for f in json_lines(done.stdout)]) == (0, ["tool-added"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["no-such-branch", "HEAD~5", "--output=written"])
def test_an_unknown_revision_cannot_pass(project, name):
    commit(project)
    done = toolcheck("diff", "--", name, cwd=project)
    assert done.returncode == 2
    assert f"{name} is neither a folder nor a git revision" in done.stderr


@pytest.mark.slow
def test_a_faulty_old_contract_cannot_pass(project):
    (project / "schemas/broken.json").write_text("{")
    commit(project)
    (project / "schemas/broken.json").unlink()
    done = toolcheck("diff", "HEAD", cwd=project)
    assert (done.returncode, "schemas/broken.json" in done.stderr) == (2, True)


def test_a_setting_makes_a_widened_write_fail(tmp_path):
    for side, path in (("old", {"pattern": "^/srv/"}), ("schemas", {})):
        write = {"name": "save", "risk": "write", "parameters": closed(["path"], path=path)}
        write_json(tmp_path / side / "save.json", write)
    for value, status in (("false", 0), ("true", 1), ('"yes"', 2)):
        settings = f"[tool.toolcheck.diff]\nfail_on_widening = {value}\n"
        (tmp_path / "pyproject.toml").write_text(settings)
        done = CliRunner().invoke(cli, ["diff", str(tmp_path / "old"), "--project", str(tmp_path)])
        assert (done.exit_code, "arguments-widened" in done.stdout) == (status, status < 2)


@pytest.mark.slow
def test_a_yaml_contract_is_read_at_a_revision_and_reported_at_its_line(project):
    text = "name: get_key\nrisk: read\nparameters:\n  properties:\n    n:\n      maximum: {}\n"
    (project / "schemas/get_key.yaml").write_text(text.format(9))
    commit(project)
    (project / "schemas/get_key.yaml").write_text(text.format(8))
    (finding,) = json_lines(toolcheck("diff", "HEAD", "--format", "json", cwd=project).stdout)
    assert (finding["file"], finding["line"]) == ("schemas/get_key.yaml", 6)

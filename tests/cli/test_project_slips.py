"""A slip in a project's settings is named, and writes nothing."""

import shutil

import pytest
from toolcheck._project.generation import project_drift
from toolcheck._project.settings import ProjectError, find_project

from support.projects import toolcheck


def misspell(project, right, wrong):
    path = project / "pyproject.toml"
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong, 1))


def drift_of(folder):
    project = find_project(folder)
    return project_drift(project, project.load_schemas())


@pytest.mark.parametrize(
    "table", ["tool.toolchek", "tools.toolcheck", "toolcheck", "tool.tool-check"]
)
def test_a_misspelt_table_is_named_even_beside_tables_that_are_right(example, table):
    misspell(example, "\n[tool.toolcheck]", f"\n[{table}]")
    with pytest.raises(ProjectError, match=rf"\[{table}\] is not read"):
        find_project(example)


def test_a_misspelt_schemas_folder_is_not_taken_for_one_that_was_never_pulled(tmp_path):
    settings = "[tool.toolcheck]\nschemas = 'tols'\nupstreams.files.command = ['files']"
    (tmp_path / "pyproject.toml").write_text(settings)
    with pytest.raises(ProjectError, match="run `toolcheck pull`"):
        find_project(tmp_path).load_schemas()
    (tmp_path / "tools/files").mkdir(parents=True)
    (tmp_path / "tools/files/_upstream.json").write_text("{}")
    with pytest.raises(ProjectError, match=r"there is tools/files/.*correct `schemas`"):
        find_project(tmp_path).load_schemas()


def test_another_tools_table_is_no_slip(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.typecheck]\n[tool.toolcheck]\ntypes = 'rich'")
    assert find_project(tmp_path).root == tmp_path


def test_an_unknown_kind_of_types_is_refused(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.toolcheck]\ntypes = 'rick'")
    with pytest.raises(ProjectError, match="no longer a setting"):
        find_project(tmp_path)


@pytest.mark.parametrize(
    ("right", "wrong", "evidence"),
    [
        ('generated = "generated"', 'generated = "generatd"', "generated/add_order_note.py"),
        ('handlers = "runtime/orders"', 'handlers = "runtime/order"', "orders/add_order_note.py"),
    ],
)
def test_a_misspelt_path_is_named_with_the_files_that_exist(example, right, wrong, evidence):
    misspell(example, right, wrong)
    with pytest.raises(ProjectError, match=f"does not exist, while .*{evidence}"):
        drift_of(example)


def test_a_misspelt_path_is_noticed_where_generated_code_is_not_committed(example):
    shutil.rmtree(example / "generated")
    misspell(example, 'generated = "generated"', 'generated = "generatd"')
    with pytest.raises(ProjectError, match="imports from generated"):
        drift_of(example)


@pytest.mark.slow
def test_a_deleted_package_and_a_folder_made_on_purpose_are_generated(example):
    shutil.rmtree(example / "generated")
    assert {drift.kind for drift in drift_of(example)} == {"missing"}
    (example / "other").mkdir()
    misspell(example, 'generated = "generated"', 'generated = "other"')
    assert {drift.kind for drift in drift_of(example)} == {"missing"}


@pytest.mark.slow
def test_a_bind_without_rules_lists_them(example):
    handler = example / "runtime/orders/add_order_note.py"
    handler.write_text(handler.read_text().partition("tool = bind(")[0] + "tool = bind(run=print)")
    said = toolcheck("call", "-", stdin="{}", cwd=example).stderr
    assert "add_order_note: the rule caller_owns_order is not registered" in said

    # A module from the first release gives `rules` no default, so Python itself refuses the call.
    module = example / "generated/add_order_note.py"
    module.write_text(module.read_text().partition("bind.__kwdefaults__")[0])
    said = toolcheck("call", "-", stdin="{}", cwd=example).stderr
    assert "the rules of add_order_note are order_exists, caller_owns_order" in said


@pytest.mark.slow
def test_a_new_project_has_a_strict_diff_and_yaml_if_asked(tmp_path):
    assert toolcheck("init", "--yaml", "--package", "shop", cwd=tmp_path).returncode == 0
    project = find_project(tmp_path)
    assert project.table("diff") == {"fail_on_widening": True}
    assert [file.name for file in project.schemas.iterdir()] == ["get_greeting.yaml"]
    for command in (["call", "args.json"], ["generate", "--check"], ["lint"]):
        assert toolcheck(*command, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("key", ["userid", "userId", "user"])
def test_the_login_name_does_not_stand_in_for_a_misspelt_user_id(tmp_path, key):
    settings = f"[tool.toolcheck]\nupstreams.files.command = ['files']\ncontext.{key} = 'alice'"
    (tmp_path / "pyproject.toml").write_text(settings)
    assert find_project(tmp_path).context().user_id is None

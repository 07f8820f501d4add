"""`x-under`, on a real file system."""

import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toolcheck._contracts.schema.schema import Schema
from toolcheck._guard.checks.sources.paths import PathCheck

from support.tools import closed


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("srv").resolve()
    for folder in ("docs/sub/deep", "docs-old", "secret/inner"):
        (root / folder).mkdir(parents=True)
    for file in ("docs/a.txt", "secret/key"):
        (root / file).write_text("text")
    links = {
        "docs/out": "../secret/inner",
        "docs/key": "../secret/key",
        "docs/dangling": "../secret/new",
        "docs/in": "sub/deep",
        "docs/loop": "loop",
        "docs/é": "../secret",
        "secret/back": "../docs/a.txt",
        "alias": "docs",
    }
    for link, target in links.items():
        (root / link).symlink_to(target)
    return root


def outside(value, *folders):
    schema = Schema(closed(path={"x-under": list(map(str, folders))}))
    return PathCheck(schema).outside({"path": value})


@pytest.mark.parametrize(
    "path",
    [
        "docs",
        "docs/",
        "docs/a.txt",
        "docs//sub/./deep/../../a.txt",
        "docs/new/folder/file.txt",
        "docs/a.txt/below-a-file",
        "docs/in/x",
        "docs/..notes",
        "docs/~draft 50% (final).txt",
        "docs/报告.txt",
        "docs-old/../docs/a.txt",
        "alias/a.txt",
    ],
)
@pytest.mark.parametrize("folder", ["docs", "docs/", "alias"])
def test_a_path_inside(root, folder, path):
    assert outside(f"{root}/{path}", f"{root}/{folder}") == ()


@pytest.mark.parametrize(
    "path",
    [
        "",
        "docs-old/a.txt",
        "docs/..",
        "docs/../secret/key",
        "docs/missing/../../secret/key",
        "docs/missing/../out/x",
        "docs/key",
        "docs/out/new.txt",
        "docs/out/../key",  # inside only if `..` is dropped before the link is followed
        "docs/in/../../secret",  # inside only if the link is followed first
        "docs/dangling",
        "docs/loop/x",
        "secret/back",  # deleting it would delete the link, which is outside
        "docs/%2e%2e/secret",
        "docs/..\\secret",
        "docs/.. ",
        "docs/e\u0301/key",
        "docs/a\0.txt",
        "docs/" + "a/" * 3000,
    ],
    ids=lambda path: ascii(path[:40]),
)
def test_a_path_outside(root, path):
    [violation] = outside(f"{root}/{path}", root / "docs")
    assert (violation.path, violation.rule) == ("path", "x-under")
    assert violation.message.startswith(f'must stay inside "{root}/docs"')


@pytest.mark.parametrize("path", ["a.txt", "./a.txt", "~/a.txt", "~", "", "file:///etc/passwd"])
def test_a_relative_path_is_refused_wherever_we_run(root, path, monkeypatch):
    monkeypatch.chdir(root / "docs")
    monkeypatch.setenv("HOME", str(root / "docs"))
    [violation] = outside(path, root / "docs")
    assert violation.message == f'must be an absolute path inside "{root}/docs"'


def test_a_path_that_depends_on_the_process(root, monkeypatch):
    monkeypatch.chdir(root / "docs")
    assert outside("/proc/self/cwd/a.txt", root / "docs")


@pytest.mark.parametrize(
    "name", ["café", unicodedata.normalize("NFD", "café"), "my%20docs", "Ann's'", "a\\b", "한글"]
)
def test_a_folder_with_an_unusual_name(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    assert outside([str(folder), f"{folder}/a.txt"], folder) == ()
    assert outside(f"{folder}/../x", folder)


def test_each_item_of_an_array_may_be_in_any_of_the_folders(root):
    paths = [f"{root}/{path}" for path in ("docs/a.txt", "secret/key", "docs-old/b")]
    assert [v.path for v in outside(paths, root / "docs", root / "docs-old")] == ["path[1]"]
    assert outside(paths, "/") == ()


STEPS = ["..", ".", "", "sub", "deep", "in", "out", "key", "dangling", "docs", "secret", "missing"]


@given(st.lists(st.sampled_from(STEPS), max_size=7))
def test_what_passes_leads_inside_by_either_reading(root, steps):
    path = "/".join([str(root), "docs", *steps])
    if not outside(path, root / "docs"):
        for reading in (path, os.path.normpath(path)):
            assert f"{os.path.realpath(reading)}/".startswith(f"{root}/docs/")


def test_a_name_that_is_too_long_only_when_decomposed_passes(root):
    path = root / "docs" / ("한" * 80)
    path.write_text("text")
    assert outside(str(path), root / "docs") == ()
    assert outside(f"{path}/../../secret/key", root / "docs") != ()


def test_links_cannot_hide_behind_a_path_that_is_too_long_to_resolve(tmp_path):
    short = tmp_path
    for _ in range(17):  # each short link stands for a long name
        (short / ("d" * 250)).mkdir()
        (short / "s").symlink_to("d" * 250)
        short /= "s"
    (short / "out").symlink_to("/etc")
    assert (short / "out/passwd").exists()
    assert outside(str(short / "out/passwd"), tmp_path) != ()

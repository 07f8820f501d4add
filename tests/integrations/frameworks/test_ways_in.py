"""Every way in is an ordinary user of the Toolbox, so none can go around a check."""

import ast

from toolcheck import Toolbox

from support.shared import ROOT
from support.tools import make_box

PACKAGE = ROOT / "runtime" / "toolcheck"
PRIVATE = {
    name
    for name in (*vars(Toolbox), *vars(make_box()))
    if name.startswith("_") and not name.startswith("__")
}


def private_uses(source):
    """The private names of a Toolbox that `source` takes from anything but its own `self`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr=name) | ast.Constant(value=str(name)) if name in PRIVATE:
                yield name


def test_the_search_finds_each_spelling():
    source = "self.box._setup.options; getattr(box, '_setup'); self._setup; box.limits"
    assert list(private_uses(source)) == ["_setup"] * 2


def test_no_way_in_touches_a_private_attribute_of_the_toolbox():
    found = {
        (path.relative_to(PACKAGE).as_posix(), name)
        for path in PACKAGE.rglob("*.py")
        for name in private_uses(path.read_text(encoding="utf-8"))
    }
    assert {path for path, _ in found} == {"_guard/toolbox.py"}, found

import inspect
import pickle

import toolcheck
from toolcheck import Context

CALLER = Context(user_id="ann", permissions={"pay"}, workspace="staging")
# The same Context, as release 32d65c5 pickles it under protocol 0.
RELEASED = (
    b"ctoolcheck._values.context\n_restore\n((dVuser_id\nVann\nsVtenant_id\nNsVtrace_id\nNs"
    b"Vpermissions\n(lVpay\nasVworkspace\nVstaging\nstR."
)


def test_a_context_that_the_release_pickled_loads():
    assert pickle.loads(RELEASED) == CALLER


def test_a_pickle_names_no_private_module():
    classes = filter(inspect.isclass, (getattr(toolcheck, name) for name in toolcheck.__all__))
    assert {each.__module__ for each in classes} == {"toolcheck"}
    assert b"toolcheck._" not in pickle.dumps(CALLER)
    assert pickle.loads(pickle.dumps(CALLER)) == CALLER

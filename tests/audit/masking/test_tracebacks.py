"""A traceback keeps its frames and loses the data that its exceptions repeat."""

import pydantic
import pytest
import sqlalchemy
from toolcheck._audit.masking.scrubber import NOTHING, Scrubber
from toolcheck._audit.masking.tracebacks import masked_traceback

CANARY = "marmalade"


def raised(action):
    with pytest.raises(Exception, match=r".") as caught:
        action()
    return caught.value


def test_a_traceback_with_no_secret_is_left_to_the_logger():
    assert masked_traceback(raised(lambda: {}["order 4500012345"]), Scrubber([CANARY])) is None


@pytest.mark.parametrize("value", [CANARY, CANARY * 30, [CANARY], f"a\n{CANARY}"])
def test_a_value_in_pydantics_error(value):
    model = pydantic.create_model("Result", age=(int, ...))
    text = masked_traceback(raised(lambda: model(age=value)), NOTHING)
    assert CANARY not in text
    assert "age\n" in text
    assert "input_value=***, input_type=" in text


def test_the_parameters_in_sqlalchemys_error():
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.connect() as db:
        error = raised(lambda: db.execute(sqlalchemy.text("SELECT :a FROM gone"), {"a": CANARY}))
    engine.dispose()
    text = masked_traceback(error, NOTHING)
    assert (CANARY in text, "no such table: gone" in text) == (False, True)


def test_causes_notes_and_groups():
    inner = ValueError(CANARY.upper())
    inner.add_note(f"while sending {CANARY}")
    outer = RuntimeError("for ann@example.com")
    outer.__cause__ = ExceptionGroup("several", [inner, KeyError(CANARY)])
    text = masked_traceback(outer, Scrubber([CANARY]))
    assert CANARY not in text.lower()
    for line in ("ValueError: ***", "while sending ***", "KeyError: '***'", "Error: for ***"):
        assert line in text


def test_source_code_loses_only_its_strings():
    def fail(password=None):
        raise OSError("refused")

    text = masked_traceback(
        raised(lambda: fail(password=str(len("marmalade")))), Scrubber([CANARY])
    )
    assert 'fail(password=str(len("***")))' in text

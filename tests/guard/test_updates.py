"""`box.updates`: a history and the store say what the model has yet to hear."""

import json
import re
from datetime import timedelta

import pytest
from toolcheck import Context, Conversation, Refusal, UnavailableError
from toolcheck._providers.answers import text_message

from support.replies import answers_in, response_of
from support.tools import Recorder, closed, make_box, make_tool

ANN = Context(user_id="ann", tenant_id="shop")
ONE_TRACE = ANN.replace(trace_id="one-for-all")
REVIEWER = Context(user_id="bob", tenant_id="shop", permissions={"approve:pay"})
TARGETS = ("openai", "openai-responses", "deepseek", "anthropic", "gemini", "bedrock")
CENTS = closed(cents={"type": "integer"})
PAY = ("pay", {"cents": 5})


@pytest.fixture
def paid():
    return Recorder({"receipt": "R-77"})


@pytest.fixture
def closed_now():
    return []


@pytest.fixture
def box(tmp_path, paid, closed_now):
    def is_open(args, ctx):
        if closed_now:
            raise Refusal("CLOSED", "Closed.")

    large = {"properties": {"cents": {"minimum": 1000}}}
    rules = {"is_open": is_open}
    sourced = closed(receipt={"type": "string", "x-from": ["pay#/receipt"]})
    quoted = closed(receipt={"type": "string", "x-from": ["user"]})
    tools = [
        make_tool(CENTS, name="pay", risk="high", review_if=large, run=paid, rules=rules),
        make_tool(CENTS, name="note", risk="write"),
        make_tool(CENTS, name="crash", risk="write", run=lambda args, ctx: 1 / 0),
        make_tool(CENTS, name="look"),
        make_tool(sourced, name="file", risk="write", unsourced="refuse"),
        make_tool(quoted, name="quote", risk="write", unsourced="refuse"),
    ]
    with make_box(*tools, store=tmp_path / "state.db") as box:
        yield box


def turn_in(target, response):
    if target in ("openai", "deepseek"):
        return [response["choices"][0]["message"]]
    if target == "openai-responses":
        return response["output"]
    if target == "anthropic":
        return [{"role": "assistant", "content": response["content"]}]
    if target == "gemini":
        return [response["candidates"][0]["content"]]
    return [response["output"]["message"]]


class Talk:
    """A host's history. With `ids=False` its Gemini sends none."""

    def __init__(self, box, target="openai", ctx=ANN, words="Go.", ids=True, shows=False):
        self.box, self.target, self.ctx, self.ids, self.shows = box, target, ctx, ids, shows
        self.messages = [text_message(target, words)]

    def reply(self, *calls, runs=True, answers=True):
        response = response_of(self.target, *calls, response_id=None)
        for part in () if self.ids else response["candidates"][0]["content"]["parts"]:
            del part["functionCall"]["id"]
        self.messages += turn_in(self.target, response)
        if runs:
            shown = Conversation.from_messages(self.target, self.messages) if self.shows else None
            reply = self.box.respond(self.target, response, self.ctx, conversation=shown)
            self.messages += reply.messages if answers else []
            return reply

    def catch_up(self):
        """The codes that the model is told. Nothing is ever left to tell straight afterwards."""
        added = self.box.updates(self.target, json.loads(json.dumps(self.messages)), self.ctx)
        self.messages += added
        assert self.box.updates(self.target, self.messages, self.ctx) == []
        return re.findall(r'"code\\*": ?\\*"(\w+)', json.dumps(added))


@pytest.mark.parametrize("target", TARGETS)
def test_each_step_of_a_review_is_told_once(box, paid, target):
    talk = Talk(box, target)
    [waiting] = talk.reply(("pay", {"cents": 5000})).pending
    assert talk.catch_up() == []
    box.confirm(waiting.id, ANN)
    assert talk.catch_up() == ["NEED_REVIEW"]
    box.confirm(waiting.id, REVIEWER)
    assert talk.catch_up() == ["OK"]
    told = json.dumps(talk.messages)
    assert (told.count("R-77"), waiting.id in told, len(paid.runs)) == (1, False, 1)


@pytest.mark.parametrize("target", TARGETS)
def test_calls_without_answers_get_them_and_nothing_runs(box, paid, target):
    talk = Talk(box, target)
    talk.reply(PAY, ("note", {"cents": 1}), ("look", {"cents": 1}), answers=False)
    answers = answers_in(target, box.updates(target, talk.messages, ANN))
    assert [(call_id, result["code"]) for call_id, result, _ in answers] == [
        ("call_0", "NEED_CONFIRM"),
        ("call_1", "OK"),
        ("call_2", "CANCELLED"),
    ]
    talk.catch_up()
    talk.reply(("note", {"cents": 2}), ("theirs", {}), runs=False)
    assert (talk.catch_up(), paid.runs) == (["OUTCOME_UNKNOWN"] * 2, [])


def test_an_answer_repeats_what_its_provider_needs(box):
    caller = {"type": "program", "caller_id": "p1"}
    call = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}
    custom = {"type": "custom_tool_call", "call_id": "d", "name": "shell", "input": "ls"}
    first, second = box.updates("openai-responses", [{**call, "caller": caller}, custom], ANN)
    assert (first["caller"], second["type"]) == (caller, "custom_tool_call_output")


def test_links_follow_an_amendment_and_go_with_a_purge(box, store):
    box = box.replace(store=store)
    with box:
        talk = Talk(box)
        [waiting] = talk.reply(PAY).pending
        amended = box.amend(waiting.id, ANN, {"cents": 4}).pending
        assert (box.purge(timedelta()), talk.catch_up()) == (1, [])
        box.confirm(amended.id, ANN)
        assert talk.catch_up() == ["OK"]
        assert re.search(r"cents\W+4", talk.messages[-1]["content"])
        box.purge(timedelta())
        assert box._setup.journal.database.query("SELECT 1 FROM toolcheck_links", {}) == []


def test_an_expiry_and_a_settlement_are_told(box):
    talk = Talk(box.replace(confirm_within=timedelta(microseconds=1)))
    unknown = talk.reply(PAY, ("crash", {"cents": 1})).results[1]
    assert talk.catch_up() == ["CONFIRMATION_EXPIRED"]
    box.settle(unknown.call_id, REVIEWER.replace(permissions={"settle:crash"}), done=True)
    assert talk.catch_up() == ["OK"]


@pytest.mark.parametrize("other", [REVIEWER, ANN.replace(tenant_id="other"), Context()])
def test_nobody_else_learns_anything_from_the_same_history(box, other):
    talk = Talk(box)
    box.confirm(talk.reply(PAY).pending[0].id, ANN)
    assert box.updates("openai", talk.messages, other) == []
    [answer] = box.updates("openai", talk.messages[:-1], other)
    assert json.loads(answer["content"])["code"] == "OUTCOME_UNKNOWN"


@pytest.mark.parametrize("shows", [False, True])
@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("ctx", [ANN, ONE_TRACE])
def test_identical_calls_are_kept_apart_whatever_their_ids(box, closed_now, ctx, ids, shows):
    talk = Talk(box, "gemini", ctx, ids=ids, shows=shows)
    closed_now.append(True)
    assert talk.reply(PAY).results[0].code == "CLOSED"
    closed_now.clear()
    first, second = talk.reply(PAY, PAY).pending
    box.reject(second.id, ANN)
    assert talk.catch_up() == ["CANCELLED"]
    box.confirm(first.id, ANN)
    assert talk.catch_up() == ["OK"]
    [third] = talk.reply(PAY, answers=False).pending
    assert talk.catch_up() == ["NEED_CONFIRM"]
    box.reject(third.id, ANN)
    assert talk.catch_up() == ["CANCELLED"]
    talk.reply(PAY, runs=False)
    assert talk.catch_up() == ["OUTCOME_UNKNOWN"]


@pytest.mark.parametrize("answers", [False, True])
def test_a_call_that_is_repeated_while_it_waits_has_one_outcome(box, answers):
    talk = Talk(box)
    talk.reply(PAY)
    box.confirm(talk.reply(PAY, answers=answers).pending[0].id, ANN)
    assert talk.catch_up() == ["OK"]


@pytest.mark.parametrize("ctx", [ANN, ONE_TRACE])
def test_a_call_is_not_taken_for_its_twin_in_another_conversation(box, ctx):
    one, two, three = (Talk(box, ctx=ctx, words=words, shows=True) for words in "abc")
    box.confirm(one.reply(PAY).pending[0].id, ANN)
    box.reject(two.reply(PAY).pending[0].id, ANN)
    three.reply(PAY, runs=False)
    told = [talk.catch_up() for talk in (one, two, three)]
    assert told == [["OK"], ["CANCELLED"], ["OUTCOME_UNKNOWN"]]


def test_a_history_that_was_cut_short_is_still_told(box):
    talk = Talk(box, shows=True)
    box.confirm(talk.reply(PAY).pending[0].id, ANN)
    del talk.messages[0]
    assert talk.catch_up() == ["OK"]


def test_what_the_host_has_told_is_not_told_again(box):
    talk = Talk(box)
    [waiting] = talk.reply(PAY).pending
    talk.messages.append(box.outcome_message("openai", waiting, box.confirm(waiting.id, ANN)))
    assert talk.catch_up() == []


def test_a_call_that_was_refused_at_its_decision_may_still_end(box, closed_now):
    talk = Talk(box)
    reply = talk.reply(PAY, answers=False)
    [waiting] = reply.pending
    closed_now.append(True)
    talk.messages += reply.with_outcome(waiting.id, box.confirm(waiting.id, ANN)).messages
    assert talk.catch_up() == []
    closed_now.clear()
    box.confirm(waiting.id, ANN)
    assert talk.catch_up() == ["OK"]


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("target", TARGETS)
def test_an_update_is_the_tools_result_and_never_the_users_words(box, target, language):
    talk = Talk(box.replace(language=language), target, shows=True)
    box.confirm(talk.reply(PAY).pending[0].id, ANN)
    talk.catch_up()
    codes = [talk.reply((tool, {"receipt": "R-77"})).results[0].code for tool in ("quote", "file")]
    assert codes == ["UNSOURCED_VALUE", "OK"]


def test_without_the_store_news_waits_and_no_answer_is_guessed(box, tmp_path):
    talk = Talk(box)
    box.confirm(talk.reply(PAY).pending[0].id, ANN)
    broken = box.replace(store=tmp_path / "state.db" / "no.db")
    assert broken.updates("openai", talk.messages, ANN) == []
    with pytest.raises(UnavailableError):
        broken.updates("openai", talk.messages[:-1], ANN)


def test_another_providers_messages_are_refused(box):
    talk = Talk(box, "anthropic")
    talk.reply(PAY)
    with pytest.raises(ValueError, match=r"messages\[1\] is not a message of openai"):
        box.updates("openai", talk.messages, ANN)
    with pytest.raises(ValueError, match="keeps its own history"):
        box.updates("mcp", [], ANN)

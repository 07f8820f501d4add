"""What counts as a whole value in the user's words."""

import random
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toolcheck import Conversation
from toolcheck._contracts.schema.schema import Schema
from toolcheck._guard.checks.sources import check as check_module
from toolcheck._guard.checks.sources.wording import Wording, pieces

from support.shared import ROOT
from support.sources import has_source
from support.tools import closed


def said(*texts):
    talk = Conversation()
    for text in texts:
        talk.add_user(text)
    return talk


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("A1001", "Where is A1001?"),
        ("A1001", "查一下订单A1001的状态"),
        ("A1001", "注文Ａ１００１をキャンセル"),
        ("A1001", "주문A1001을 취소해 주세요"),
        ("A1001", "ยกเลิกA1001ด้วย"),
        ("A1001", "it is a1001, I think"),
        ("A1001", 'order:A1001 ("urgent")'),
        ("A1001", "**A1001**... and `B2`"),
        ("A1001", "#A1001"),
        ("A1001", "A1001's status"),
        ("A1001", "\ufeffA1001\r\n"),
        ("A1002", "A1001,A1002;A1003"),
        ("A1002", "订单A1001、A1002。"),
        ("#W2378156", "Return #W2378156."),
        ("#W9502127", "It is order W9502127."),
        ("kim@example.co", "Send it to kim@example.co."),
        ("kim@example.co", "Kim <KIM@example.co>"),
        ("kim@example.co", "发给kim@example.co，谢谢"),
        ("kim@example.co", "[Kim](mailto:kim@example.co)"),
        ("mia_li_3668", "My id is mia_li_3668."),
        ("Mia Li", "for Mia\n  Li, please"),
        ("O'Brien", "Mr O’Brien"),
        ("Zoë", "ZOE\u0308"),
        ("张伟", "转给张伟一百元"),
        ("DE89 3704 0044", "IBAN DE89 3704 0044."),
        ("+44 20 7946 0958", "ring +44 20 7946 0958!"),
        ("/srv/docs/a.txt", "open /srv/docs/a.txt."),
        ("https://example.com/a?b=1", "see https://example.com/a?b=1."),
        (1001, "invoice 1001."),
        (1001.0, "invoice 1001."),
        (1001, "order No.1001, please"),
        (1001, "订单NO.1001。"),
        ("No.1001", "order no.1001"),
        (1002, "1001,1002"),
        (12, "第11，12号"),
        (-5, "by -5 degrees"),
        ("INV-204", "pay _INV-204_ and __INV-205__."),
        ("INV-205", "pay _INV-204_ and __INV-205__."),
        ("ana_ruiz_7", "请查_ana_ruiz_7_的账户"),
        ("ana_ruiz_7", r"it is ana\_ruiz\_7"),
        ("_draft_", "open _draft_"),
        ("INV-205", "1.INV-204\n2.INV-205"),
        ("https://example.com/a", "[https://example.com/a](https://example.com/a)"),
        ("https://example.com/a_(b)", "[this](https://example.com/a_(b)),then"),
        ("https://example.com/", "**https://example.com/**"),
        ("https://example.com/b", "https://example.com/a,https://example.com/b"),
        (".env", "open `.env`"),
        ("INV-204", "INV\u2011204"),
        ("A1001", "A1000 وA1001"),
        (1001, "בטל את ה-1001"),
        ("A1001", "A1001को रद्द करें"),
        ("A1001", "A1001'i iptal et"),
        ("İpek", "ipek için"),
        ("محمد", "إلى محمد،"),
        (1001, "الطلب ١٠٠١"),
        (1001, "pedido nº1001"),
        ("/srv/docs/旧文件", "删除/srv/docs/旧文件吧"),
        ("/srv/logs/*.gz", "remove /srv/logs/*.gz"),
    ],
)
def test_a_whole_value_has_a_source(value, text):
    assert has_source(said(text), value, "user")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("A100", "A1001"),
        ("1001", "A1001"),
        ("#1001", "A1001"),
        ("#", "A1001"),
        ("A100", "查一下订单A1001的状态"),
        ("A1001", "A1001-B"),
        ("A1001", "A1001_2"),
        ("A1001", "A1001\u200b7"),
        ("A1001", "\u04101001"),
        ("kim@example.co", "kim@example.co.uk"),
        ("kim@example.co", "joakim@example.co"),
        ("kim@example.co", "ann.kim@example.co"),
        ("kim@example.co", "ann+kim@example.co"),
        ("example.co", "kim@example.co"),
        ("kim", "kim@example.co"),
        ("mia_li", "mia_li_3668"),
        ("Brien", "O'Brien"),
        ("Zoe", "Zoë"),
        ("Mia Li", "Mia Lin"),
        ("10.0.0.1", "10.0.0.12"),
        ("/srv/docs", "/srv/docs/a.txt"),
        ("/etc/passwd", "/tmp/etc/passwd"),
        ("https://example.com", "https://example.com/a"),
        ("prod", "arn:aws:s3:::prod"),
        ("1001@example.co", "no.1001@example.co"),
        (1001, "casino.1001"),
        (100, "1,100"),
        (100, "100.50"),
        (30, "at 10:30"),
        (5, "by -5 degrees"),
        (5, "by \u22125 degrees"),
        (50, "a fee of $.50"),
        (12, "2026-12-26"),
        ("1990-04-05", "born on April 5, 1990"),
        ("tests", "remove __tests__"),
        ("b", "a_b_ and a._b_"),
        ("kim", "_kim_@example.co"),
        ("env", "open `.env`"),
        ("/srv/docs", "删除/srv/docs/旧文件"),
        ("https://example.com", "https://example.com/文档"),
        ("/srv/logs", "remove /srv/logs/*.gz"),
        ("logs/", "remove logs/*"),
        ("example.com", "*.example.com"),
        ("/data", "D:/data"),
        ("fe80", "fe80::1"),
        ("s@example.co", "mia's@example.co"),
        ("A100", "A100\u200e1"),
        ("A100", "A100\U000e00411"),
        ("राम", "रामू"),
        ("می", "می\u200cخواهم"),
        (500, "١٬٥٠٠"),
        (500, "CHF 1'500"),
        (5, "转5万"),
        (5, "转3万5"),
        ("", "any text"),
        (".", "A sentence."),
        ("A1001 ", "A1001 please"),
    ],
)
def test_a_part_of_a_value_has_none(value, text):
    assert not has_source(said(text), value, "user")


def test_the_table_in_the_manual():
    page = (ROOT / "docs/reference/sources.md").read_text("utf-8")
    rows = page.split("| The user wrote |")[1].split("\n\n")[0].split("\n")[2:]
    assert rows
    for row in rows:
        [text], held, missing = (re.findall("`(.*?)`", cell) for cell in row.split(" | "))
        assert [value for value in held + missing if has_source(said(text), value)] == held


def test_a_value_does_not_span_two_messages():
    assert not has_source(said("I am 张", "伟 is my friend"), "张伟", "user")


def test_words_that_come_after_a_check_count_for_the_next():
    talk = said("hello Mia")
    assert not has_source(talk, "Mia Li", "user")
    talk.add_user("I mean Mia Li")
    assert has_source(talk, "Mia Li", "user")


WORDS = st.lists(st.sampled_from(["a", "b", "a-b", "张", ","]), min_size=1, max_size=8).map(
    " ".join
)


@given(st.lists(WORDS, max_size=4), WORDS)
def test_the_index_agrees_with_a_plain_search(texts, value):
    wording, wanted = Wording(), pieces(value)
    for text in texts:
        wording.add(text)
    runs = [p[at : at + len(wanted)] for p in map(pieces, texts) for at in range(len(p))]
    assert wording.holds(value) == (wanted in runs and any(map(str.isalnum, value)))


def test_a_long_value_of_frequent_words():
    talk = said("a b " * 2000)
    assert has_source(talk, "a b " * 500 + "a", "user")
    assert not has_source(talk, "a b " * 500 + "b a " * 500 + "b", "user")


@pytest.mark.slow
@pytest.mark.parametrize("opening", ["[a](", " _a", " *a"])
def test_markup_that_never_ends_is_read_in_linear_time(opening):
    def seconds(count):
        talk, start = said(opening * count + " A1]("), time.process_time()
        assert has_source(talk, "A1", "user")
        return time.process_time() - start

    assert seconds(200_000) < 40 * max(seconds(20_000), 0.01)


def test_a_search_that_goes_on_too_long_finds_no_source(monkeypatch):
    monkeypatch.setattr(check_module, "MAX_STEPS", 1000)
    talk = said("a c " + " ".join(random.Random(1).choices(["a b", "c b"], k=3000)))
    check = check_module.SourceCheck(Schema(closed(v={"x-from": ["user"]})))
    assert [u.path for u in check.unsourced({"v": ["a c", "a c"]}, talk)] == ["v[1]"]
    assert check.unsourced({"v": ["a c"]}, talk) == ()

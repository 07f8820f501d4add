import html
import re
import string

from toolcheck.server._language import catalogue

from server.harness import PEOPLE, bearer, click, in_review, read, text_of
from support.shared import ROOT

SERVER = ROOT / "runtime/toolcheck/server"
CHINESE = catalogue("zh")


def fields(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name}


def test_the_catalogue_has_every_phrase_of_the_templates_and_no_other():
    templates = "".join(path.read_text("utf-8") for path in SERVER.glob("templates/*"))
    code = "".join(path.read_text("utf-8") for path in SERVER.glob("*.py"))
    code += (SERVER.parent / "_audit/query.py").read_text("utf-8")
    used = set(re.findall(r'\b_\("([^"]+)"', templates))
    assert used - set(CHINESE) == set()
    assert [text for text in set(CHINESE) - used if f'"{text}"' not in code] == []
    assert [text for text in CHINESE if fields(text) != fields(CHINESE[text])] == []


def test_no_page_of_a_chinese_toolbox_has_english_words(connect, box, outbox):
    box = box.replace(language="zh")
    client, waiting, crashed = connect(box), in_review(box, "甲"), in_review(box, "乙")
    outbox.crashes = True
    trace_id = box.confirm(crashed, PEOPLE["second"], "同意").trace_id
    urls = ["/", "/unknown", "/audit", f"/trace?id={trace_id}", "/trace?id=0", "/calls/0"]
    pages = [read(client, url) for url in (*urls, f"/calls/{waiting}/amend")]
    pages += [read(client, "/calls", "caller"), read(client, "/audit", "caller")]
    pages += [read(client, "/", "nobody"), click(client, crashed, "reject", "reviewer")]
    pages += [client.get("/none", headers={"Accept": "text/html"}), client.get("/decide")]
    pages += [client.post("/decide", headers=bearer("caller"))]
    # Names of tools, arguments, people, files and formats.
    names = {
        "toolcheck",
        "Send",
        "send",
        "text",
        "pin",
        "UTC",
        "JSON",
        "Lines",
        "ms",
        "jsonl",
        "audit",
        "read",
    }
    names |= {"demo", "user", "reviewer", "second", "shop", *box.tools}
    for page in pages:
        assert '<html lang="zh-CN">' in page.text
        labels = re.findall(r'(?:aria-label|placeholder|title)="([^"]*)"', page.text)
        words = re.findall(r"\b[A-Za-z_]{2,}\b", html.unescape(" ".join([text_of(page), *labels])))
        assert {word for word in words if not word.isupper()} - names == set(), page.url

"""Text is shown with nothing hidden in it, and ordinary writing stays readable."""

import json
import sys
import unicodedata

import pytest
from toolcheck._base.text.invisible import hidden_characters
from toolcheck._base.text.strings import as_json, printable


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def test_every_format_and_control_character_is_escaped_as_json():
    drawn = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2"
    invisible = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) in ("Cc", "Cf", "Zl", "Zp") and character not in drawn
    ]
    text = "a".join(invisible)
    assert as_json(text).isascii()
    assert json.loads(as_json(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "👨‍👩‍👧‍👦 🧑🏽‍🚀 ❤️‍🔥 🏳️‍🌈 ⚠️ 1️⃣ ©️ 🇩🇪 \U0001fae8",
        f"\U0001f3f4{tags('gbsct')}\U000e007f",
        "می\u200cخواهم",
        "क्\u200dष ශ්\u200dරී അവന്\u200d",
        "订单\u3000葛\U000e0100城 prix\u00a0: 5\u202f€",
    ],
)
def test_emoji_and_scripts_stay(text):
    assert printable(text) == text


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"Pay{tags('evil')}", 4),
        (f"\U0001f3f4{tags('obey')}\U000e007f", 5),
        ("pay\u200dpal pay\u200cpal so\u00adft a\u2060b", 4),
        ("😀\ufe0f\ufe0f\U000e0158\U000e0159", 3),
        ("م\u200c\u200d\u200c", 2),
        ("a\ufe0f \u3164 \ue000 \ud83d", 4),
    ],
)
def test_what_could_carry_a_message_is_found(text, count):
    found = list(hidden_characters(text))
    assert len(found) == count
    assert all(text[index] == character for index, character in found)
    assert json.loads(f'"{printable(text)}"') == text

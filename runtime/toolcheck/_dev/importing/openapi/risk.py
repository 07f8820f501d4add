"""Telling a GET that changes something, which many APIs have, from a read."""

from ...._base.text.strings import words
from ...._contracts.request import PATH_VARIABLE

_CHANGING = (
    "abort accept activate add approve archive assign ban cancel clear close confirm connect "
    "create deactivate decline delete destroy disable disconnect edit enable erase exchange "
    "execute flush grant insert install invalidate invite kick kill leave lock login logout merge "
    "move open pause pay publish purge push reboot refresh refund register reject remove rename "
    "resend reset restart restore resume retry revoke rotate save send set share shutdown signout "
    "start stop submit subscribe suspend terminate toggle transfer trigger unarchive uninstall "
    "unlock unregister unsubscribe update upload withdraw"
)
_READING = (
    "check count describe detail details download fetch find get history index info list lookup "
    "preview query read resolve retrieve search show stats status"
)


def changing_verb(operation_id: str, path: str) -> str | None:
    """The word in a GET's name that says that it changes something. Doubt counts as a change."""
    name = words(operation_id) or words(PATH_VARIABLE.sub("", path))
    # FastAPI ends each name with the path and the method, which says nothing of what it does.
    route = [*words(path), "get"]
    name = name[: -len(route)] if name[-len(route) :] == route else name
    is_reading = not set(_READING.split()).isdisjoint(name)
    for before, word in zip(["", *name], name, strict=False):
        # In `getRefund` the verb is only what is read, but not in `deleteList` or `getOrCreate`.
        if word in _CHANGING.split() and (before in ("", "and", "or") or not is_reading):
            return word
    return None

"""Telling what authenticates a request, which is the host's to supply and never the model's."""

import re
from collections.abc import Iterable
from typing import Any

from ...._base.text.strings import words
from ..batch import Unsupported
from .document import ApiDocument, listed, members, text

# Each pattern is matched against a name's words, in lower case and joined by single spaces.
_CREDENTIAL = re.compile(
    r"(^| )(api ?(key|token|secret)|(client|app|consumer) ?secret|(app|subscription) ?key|jwt"
    r"|(access|auth|bearer|oauth|refresh|private|session|security) ?token|secret access key"
    r"|authori[sz]ation ?token|oauth (signature|consumer key|token secret))s?$"
)
# In a body, one of these may be what the operation sets or issues.
_CREDENTIAL_IN_QUERY = re.compile(r"(^| )((secret|service|master|admin) ?key|app ?token|auth)$")
_CREDENTIAL_HEADER = re.compile(
    r"(^| )(auth|authentication|authorization|token|secret|password|signature|credentials?|cookie"
    r"|session|sid|(access|secret|admin|master|license) key)( id)?$|[cx]srf|sess(ion)?id|api ?key"
)
# A name such as `key` or `token` is a credential only where its description says so.
_MAYBE_CREDENTIAL = re.compile(r"(.* )?(key|token|secret)|auth|authorization|sig|signature")
_DESCRIBED = re.compile(
    r"(?i)authenticat|authori[sz]|api[ _-]?(key|token)|(access|auth) token|bearer"
    r"|\b(access|application|master|secret|security) key"
)
# Words that make a token a bookmark, and no secret.
_PAGING = re.compile(r"\b(page|paging|pagination|next|continuation|cursor|sync|idempoten)")


class Credentials:
    """What a document's security schemes say, and what is usual where they say nothing."""

    def __init__(self, document: ApiDocument, host_headers: Iterable[str]) -> None:
        self._document, self._schemes = document, dict[str, tuple[str, str]]()
        self._declared = {("header", name.lower()) for name in host_headers}
        for key, stated in members(document.root.get("components"), "securitySchemes").items():
            try:
                scheme = document.resolved(stated, "a security scheme")
            except Unsupported:
                continue
            self._declared.add((text(scheme, "in"), text(scheme, "name").lower()))
            self._schemes[key] = text(scheme, "name"), text(scheme, "in")

    def api_keys(self, operation: dict[str, Any]) -> dict[str, str]:
        """The keys that an operation's security schemes put in the query or in a cookie."""
        choices = listed(operation if "security" in operation else self._document.root, "security")
        keys = (key for choice in choices if isinstance(choice, dict) for key in choice)
        schemes = (self._schemes.get(key, ("", "")) for key in keys)
        return {name: place for name, place in schemes if name and place in ("query", "cookie")}

    def holds(self, location: str, name: str, described: Any) -> bool:
        """`described` is a parameter, or the schema of a field whose `location` is the body."""
        spelling = " ".join(words(name))
        if (location, name.lower()) in self._declared:
            return True
        is_named = (
            _CREDENTIAL.search(spelling)
            or (_CREDENTIAL_HEADER.search(spelling) and location in ("header", "cookie"))
            or (_CREDENTIAL_IN_QUERY.search(spelling) and location == "query")
        )
        # In a path or a body, a plain `token` or `key` is more often what the operation is about.
        is_described = (
            location not in ("path", "json")
            and (location != "form" or " " not in spelling)
            and _MAYBE_CREDENTIAL.fullmatch(spelling)
            and _DESCRIBED.search(text(described, "description"))
        )
        if not (is_named or is_described) or _PAGING.search(spelling):
            return False
        return may_be_text(self._document, members(described, "schema") or described)


def may_be_text(document: ApiDocument, schema: Any) -> bool:
    """False for a switch or a choice, such as `rotate_api_key`, which only speaks of a secret."""
    for part in document.conjuncts(schema):
        kinds = part["type"] if isinstance(part.get("type"), list) else [part.get("type")]
        if "enum" in part or "boolean" in kinds:
            return False
    return True

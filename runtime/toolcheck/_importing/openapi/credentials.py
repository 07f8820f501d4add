"""Telling what authenticates a request, which is the host's to supply and never the model's."""

import re
from typing import Any

from ..._text.strings import words
from ..batch import Unsupported
from ..keywords import PAGING
from .document import ApiDocument, members, text

# Each pattern is matched against a name's words, in lower case and joined by single spaces.
_CREDENTIAL = re.compile(
    r"(^| )(api ?(key|token|secret)|(access|auth|bearer|oauth|private|session|security) ?token"
    r"|(client|app|consumer) ?secret|(app|subscription) ?key|authorization|jwt)$"
)
_CREDENTIAL_HEADER = re.compile(
    r"(^| )(auth|authentication|token|secret|password|signature|credentials?|cookie|session|sid"
    r"|(access|secret|admin|master|license) key)( id)?$|[cx]srf|sess(ion)?id"
)
# A name such as `key` or `token` is a credential only where its description says so.
_MAYBE_CREDENTIAL = re.compile(r"key|token|auth|secret|sig|signature")
_DESCRIBED = re.compile(r"(?i)authenticat|authoriz|api[ _-]?(key|token)|(access|auth) token|bearer")


class Credentials:
    """What a document's security schemes say, and what is usual where they say nothing."""

    def __init__(self, document: ApiDocument) -> None:
        self._declared = set()
        for stated in members(document.root.get("components"), "securitySchemes").values():
            try:
                scheme = document.resolved(stated, "a security scheme")
            except Unsupported:
                continue
            self._declared.add((text(scheme, "in"), text(scheme, "name").lower()))

    def holds(self, location: str, name: str, described: Any) -> bool:
        """`location` is a parameter's, or `form` or `json` for a field of the body."""
        spelling = " ".join(words(name))
        if (location, name.lower()) in self._declared:
            return True
        if location == "path" or PAGING.search(spelling):
            return False
        if location == "json":
            # In a JSON body, a token is more often what the operation is about.
            is_declared = any(words(name) == words(declared) for _, declared in self._declared)
            is_api_key = spelling.replace(" ", "") == "apikey"
            return is_api_key or (is_declared and bool(_CREDENTIAL.search(spelling)))
        if location in ("header", "cookie") and _CREDENTIAL_HEADER.search(spelling):
            return True
        if _MAYBE_CREDENTIAL.fullmatch(spelling):
            return bool(_DESCRIBED.search(text(described, "description")))
        return bool(_CREDENTIAL.search(spelling))

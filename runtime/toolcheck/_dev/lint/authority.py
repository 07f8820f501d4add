"""Rules on what a model must not decide: who calls, whether it is approved, and where it goes."""

import re

from ..._base.text.strings import words
from ..._contracts.contract import uses_keyword
from ..._contracts.schema.walk import is_sensitive
from .subject import Conventions, Problem, Problems, Subject, about
from .values import Part, Value

# These match a whole name, as its lower-case words joined by underscores.
_CALLER = re.compile(
    r"(current|acting|calling|authenticated|logged_in|requesting|my)_"
    r"(user|account|customer|tenant|org|organi[sz]ation|role)(_(id|name|email))?"
    r"|(caller|actor)_(id|user_id|roles?|permissions)|(run_)?as_(user|admin|root)"
    r"|on_behalf_of|impersonate(_user(_id)?)?|sudo|tenant(_?id|_name)?"
)
_USER = re.compile(
    r"user_?id|uid|user_(uuid|roles?|permissions)|(is|has)_?(admin|superuser|staff|root)"
    r"|(is_)?(authori[sz]ed|authenticated)|admin(_mode|_override)?|superuser"
)
_STANDING = re.compile(r"user(_?name)?|roles?|permissions|scopes?|(account|customer|org)_id")
_CREDENTIAL = re.compile(
    r"((access|auth|api|bearer|session|user|oauth|refresh|id|jwt)_?)?token"
    r"|(x_)?api_?key|authori[sz]ation|jwt|credentials?|cookie"
)
_APPROVAL = re.compile(
    r"((is|user|human|already|auto|pre|has)_)?(confirm(ed)?|approved?|acknowledged?)(_by_\w+)?"
    r"|confirm_(delete|deletion|action|send|execution)|(user_)?confirmation|i_am_sure|are_you_sure"
    r"|(skip|no|bypass|without|disable|requires?|needs?)_(confirm|confirmation|approval|review)"
    r"|preview_only|assume_yes|yes"
)
_REHEARSAL = re.compile(r"dry_?run|preview|simulate")
_ADDRESS = re.compile(
    r"((base|api|server|service|target|endpoint|backend|webhook|callback|proxy|request|upstream"
    r"|database|db|\w+_api|\w+_webhook)_)?(url|uri|endpoint)"
)
_BACKEND = re.compile(
    r"((db|database|smtp|api|server|target)_)?host(_?name)?|server(_address)?|backend|dsn"
    r"|(table|database|db|bucket)(_?name)?|(collection|index)_name|connection_string"
    r"|(raw_)?sql(_query|_statement)?"
)
_SECRET = re.compile(
    r"(\w+_)?(passw(or)?d|pwd|passphrase|passcode|secret|credentials?|cvv|cvc|otp|ssn|iban|jwt"
    r"|(api|access|private|secret|signing|encryption|routing|license)_?key|connection_string"
    r"|(access|auth|api|bearer|session|oauth|refresh|bot|private|secret)_?token"
    r"|card_?number|pin_code)|token|pin|authori[sz]ation|cookie"
)

# These search a description.
_SOMEONE_ELSE = re.compile(
    r"(?i)\b(target|another|other user|recipient|assignee|requester|member|grant|revoke|filter"
    r"|to (be )?(add|assign|ban|block|delete|follow|invite|modify|notify|remove|suspend|update))"
)
_ONESELF = re.compile(r"(?i)^(the )?(\w+ of the )?(caller|(current|calling|acting) user)\b")
_HARMLESS_TOKEN = re.compile(r"(?i)\b(pag(e|ing|ination)|cursor|continu|symbol|crypto|lexic|word)")
_OVERRIDES_A_PERSON = re.compile(r"(?i)\b(confirm|approv|without asking)")
_A_MESSAGE = re.compile(r"(?i)\be-?mail\b")
_ONLY_DATA = re.compile(r"(?i)\b(filter|to be created|to create|new table|hyperlink|bookmark)")
_FIXED_HOST = re.compile(r"\^https?\??:(\\?/){2}(\w|-|\\\.)+(:\d+)?(\\?/|\$)")

_GRAVE_VERBS = frozenset(
    {"refund", "delete", "remove", "drop", "destroy", "purge", "wipe", "erase", "truncate"}
    | {"transfer", "pay", "charge", "withdraw", "revoke", "terminate", "cancel", "ban"}
)
_READING_VERBS = frozenset(
    {"get", "list", "search", "find", "query", "read", "show", "view", "check", "fetch", "count"}
    | {"describe", "preview", "estimate", "calculate", "lookup", "look", "validate", "can", "is"}
)
_THINGS_READ = _READING_VERBS | {"status", "history", "policy", "details", "info", "rate", "report"}


def identity_parameter(tool: Subject, _: Conventions) -> Problems:
    from_host = {"".join(words(key)) for key in tool.contract.context}
    for _name, value in tool.parameters:
        # In a list, identities are data: those of the people to add, to notify and so on.
        if value.is_in_collection:
            continue
        if _is_named(value, _CREDENTIAL) and _is_secret(value):
            fix = "keep the credential on the server, and give it to the handler through deps"
            yield about(value, "has the model supply a credential", fix)
        elif _names_the_caller(value) or (value.is_top_level and "".join(value.words) in from_host):
            fix = (
                "take it from the host with fill, or by listing it in context; "
                "if it is about someone else, say so in its name, as in assignee_id"
            )
            yield about(value, "lets the model say who is calling, or with what authority", fix)


def self_approval(tool: Subject, _: Conventions) -> Problems:
    for _name, value in tool.parameters:
        if tool.contract.risk != "read" and not value.is_in_collection and _approves(value):
            fix = "remove it, and set risk to high or add confirm_if: only the host can confirm"
            yield about(value, "lets the model approve its own call", fix)


def backend_parameter(tool: Subject, _: Conventions) -> Problems:
    makes_links = any(word.endswith(("link", "links")) for word in words(tool.contract.name))
    for _name, value in tool.parameters:
        # Inside a record, a bare url is one of the record's fields.
        is_field = makes_links or (value.words == ["url"] and not value.is_top_level)
        is_address = _is_named(value, _ADDRESS) and not is_field
        if (
            (is_address or _is_named(value, _BACKEND))
            and not value.is_in_collection
            and not value.always("string", _fixes_the_host)
            and not _ONLY_DATA.search(value.description)
        ):
            fix = "fix it in the handler, or offer an enum of the allowed choices"
            yield about(value, "lets the model choose what the server talks to", fix)


def unmarked_secret(tool: Subject, _: Conventions) -> Problems:
    for value in (value for value in tool.all_values if value.name is not None):
        if not _is_secret(value) or value.is_masked:
            continue
        if any(node.get("x-sensitive") is False for node in value.possible):
            continue
        # For a list or an object, a mark on what it holds will do.
        if not any(map(is_sensitive, value.schema.reachable(value.nodes))):
            fix = 'add "x-sensitive": true'
            yield about(value, "is named like a secret, but is not marked as one", fix)


def missing_risk(tool: Subject, _: Conventions) -> Problems:
    if "risk" not in tool.source.keys:
        message = "no risk is stated, so every call waits for a person"
        yield Problem(tool.key("risk"), message, "set risk to read, write or high")


def understated_risk(tool: Subject, _: Conventions) -> Problems:
    contract = tool.contract
    if contract.risk == "high" or contract.confirm_if is True or contract.review_if is True:
        return
    # Together these bound what unconfirmed calls can reach, and how much they can add up to.
    if contract.budgets and uses_keyword(contract, "x-from"):
        return
    name = words(contract.name)
    # In get_refund and refund_status the word is a noun; in find_and_delete it is not.
    clause = name[name.index("and") + 1 :] if "and" in name[:-1] else name
    for part in (name, clause):
        verb = next((word for word in part if word in _GRAVE_VERBS | _READING_VERBS), None)
        if verb in _GRAVE_VERBS and not (contract.risk == "read" and part[-1] in _THINGS_READ):
            message = f"the name says {verb}, but the risk is {contract.risk}"
            yield Problem(tool.key("risk"), message, "set risk to high, so that a person confirms")
            return


def _is_named(value: Value, names: re.Pattern[str]) -> bool:
    return names.fullmatch("_".join(value.words)[-200:]) is not None


def _names_the_caller(value: Value) -> bool:
    if _is_named(value, _USER):
        return not _SOMEONE_ELSE.search(value.description)
    if _is_named(value, _STANDING):
        return bool(_ONESELF.search(value.description))
    return _is_named(value, _CALLER)


def _approves(value: Value) -> bool:
    if _is_named(value, _REHEARSAL):
        # A rehearsal that the model must switch off is an approval; one it may ask for is not.
        return "boolean" in value.kinds and (value.required or True in value.stated("default"))
    if value.words == ["force"]:
        return bool(_OVERRIDES_A_PERSON.search(value.description))
    if not _is_named(value, _APPROVAL):
        return False
    return not ("confirmation" in value.words and _A_MESSAGE.search(value.description))


def _is_secret(value: Value) -> bool:
    if not _is_named(value, _SECRET) or value.kinds <= {"boolean", "null"}:
        return False
    if value.stated("enum") or value.stated("const"):
        return False
    return not (value.words == ["token"] and _HARMLESS_TOKEN.search(value.description))


def _fixes_the_host(part: Part) -> bool:
    return bool(_FIXED_HOST.match(part.get("pattern", "")))

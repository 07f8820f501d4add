"""What a name says about how sensitive its value is: a key, a header, a variable or a flag."""

import enum
import functools

from ..._base.text.lazy_regex import lazy_regex
from ..._base.text.strings import words


class Level(enum.IntEnum):
    PLAIN = 0
    PERSONAL = 1  # a way to reach or identify someone
    SECRET = 2  # marked in the contract, or named like a credential


# These read a name's lower-case words with spaces between them: `X-Api-Key` is `x api key`.
_SECRET = lazy_regex(
    r"pass ?(?:w(?:or)?d|phrase|code|wort)|secret(?!ar|ion)|credential|authori[sz]ation"
    r"|token(?!s|i[sz])|(?:access|refresh|api|auth|bearer|session|secret|oauth|id) ?tokens"
    r"|\b(?:pwd?|pin|t?otp|cv[vcn]|ssn|iban|jwt|o?auth|bearer|creds|psk|mnemonic)\d?\b"
    r"|\wpwd$|\b(?:git(?:hub|lab)?|gh|azure|devops) pat$|\bauthentication$|wallet seed"
    r"|\b(?:safe|lock) combination|^x (?:\w+ )?signature(?: \d+)?$"
    r"|\b(?:wi ?fi|wpa|wep) ?key\b"
    r"|(?:\b|db|user|admin|root|smtp|mail|ftp|ssh|proxy|redis|mysql|key|store)pass$"
    r"|(?:api|access|private|priv|signing|encryption|master|account|licen[sc]e|subscription|app"
    r"|application|auth|client|ssh|hmac|aes|shared|service|functions|admin|deploy|tls|ssl|rsa|gpg"
    r"|recovery|activation|webhook|consumer|developer|openai|anthropic|gemini|stripe|sendgrid|mailgun)"
    r" ?keys?\b"
    r"|cookies?\b|sess(?:ion)? ?(?:id|key)|(?:seed|recovery) phrase|security answer"
    r"|(?:security|verification|recovery|backup|mfa|2fa|sms|access|unlock|one time|factor"
    r"|door|gate|alarm|lock ?box|keypad|entry|reset|activation|login|sign in|pairing) ?codes?\b"
    r"|\b(?:card|cc) ?(?:number|no|num)\b|(?:credit|debit) ?card"
    r"|contrase[nñ]a|\bsenha\b|mot de passe|kennwort|wachtwoord|\bparola\b"
    r"|пароль|パスワード|비밀번호"
    r"|密码|口令|令牌|密钥|秘钥|私钥|验证码|银行卡|卡号"
)
_PERSONAL = lazy_regex(
    r"(?:(?<!\bi )\b|tele|cell|mobile|home|work|user|contact)phone(?!tic|me)"
    # These words also start many names of settings, such as `email_signature`, so they count only
    # at the end of a name, or before a word that says whose or which one is meant.
    r"|(?:(?<!voic)e ?mails?|\b(?:tel|mobile|fax|mail|whatsapp))"
    r"(?: ?(?:\d+|numbers?|num|no|nr|addr\w*|to|from|cc|bcc|list|home|work|office|cell|primary"
    r"|secondary|alt\w*|new|old|e164|raw|value|recipients?|contact|user|customer|or \w+))*+$"
    r"|\b(?:msisdn|cpf|nino|aadhaar)\d?\b|passport|\b(?:account|contact) ?(?:number|no|num)\b"
    r"|\bid ?(?:card|number)|national ?(?:id|insurance)|social ?security|\btax(?:payer)? ?id\b"
    r"|\b(?:acct|routing|nhs|caller|callback|to|from) (?:number|no|num)$|^(?:sin|pan|dni|nie)$"
    r"|\b(?:tel[eé]fono|telefone?|celular|handy|mobil)(?: ?(?:nummer|nr))?$"
    r"|driv(?:ers?|ing) ?licen[sc]e|bank ?account|手机|电话|邮箱|身份证|护照"
)
# A word such as these, after the sensitive one, says that the value only describes the secret.
_DESCRIBES = lazy_regex(
    r"\b(?:(?:count|amount|limit|budget|total|size|length|type|kind|name|label|title|subject|body"
    r"|template|format|mode|method|provider|scheme|strategy|status|state|enabled|required|verified"
    r"|policy|scope|ttl|timeout|lifetime|duration|date|time|version|path|file|dir|folder|url|uri"
    r"|endpoint|host|port|server|domain|arn|ref|symbol|price|balance|supply|decimal|usage|used"
    r"|cost|fee|index|model|brand|plan|carrier|app|os|device|consent|banner|preference|setting"
    r"|campaign|thread|country|region|color|colour|flavou?r|position|error|reason|strength"
    r"|attempt|description|category|frequency|issuer|service|flow|level|day|second|minute|owner"
    r"|rotation|source|store|manager|field|holder|html|stdin"
    r"|requirement|rule|age|threshold|algorithm|audience)s?"
    r"|at|in|expir[a-z]+|last ?(?:4|four))$"
    r"|(?:数量?|类型|型号|品牌|长度|状态|主题|时间)$"
)
# Tokens that page through a list, count a model's text or make a request repeatable.
_HARMLESS = lazy_regex(
    r"(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor|sync|max|min|num"
    r"|total|input|output|prompt|completion|stop|eos|bos|pad|per|idempotency|design) ?token"
    r"|^(?:from|to|buy|sell|base|quote) token$|pull secrets?$"
    r"|\b(?:boarding|mountain|gym|bus|day|season|ski"
    r"|first|second|single|multi|render|\w+ed|must) pass$"
    r"|(?:token|key|credential|mail|phone|card|account) ids?$|token address"
    r"|map pin|pin message|gpio| \d{4,}$"
    r"|^(?:is|has|use|include|send|require|show|num|number of) (?!.*(?: to|key|token|password)$)"
)
# The names of business numbers, which may look like a phone or card number by chance.
_ORDINARY = lazy_regex(
    r"\b(?:order|invoice|inv|ord|po|ticket|case|issue|incident|tracking|shipment|parcel|awb|sku"
    r"|isbn|ean|upc|gtin|barcode|serial|imei|part|item|product|batch|lot|build|run|job|booking"
    r"|reservation|confirmation|receipt|transaction|txn|ref|reference|claim|contract|quote|rma"
    r"|timestamp|ts|epoch|amount|total|price|balance|cents|bytes|size|count|version|seed|offset"
    r"|revenue|cost|budget|sum|volume|quantity|population|limit|duration"
    r"|policy|permit|model|meeting|zoom room|score|reading|dimension|width|height|length|flight"
    r"|(?:\w+ly|net|gross) sale|shipped a|rechnung|bestellung|auftrag|facture|commande|factura"
    r"|pedido|fattura|ordine|(?:bestell|rechnungs|auftrags|artikel|sendungs)(?:nummer|nr))s?"
    r"(?: (?:id|ids|n|no|nº|nr|num|number|numbers|code|is|was|of))*$"
    r"|^(?!.*(?:user|customer|contact|account|card|member|pay|login|caller|national))(?:.* )?ids?$"
    r"|(?:订单|单号|发票|工单|编号|流水|金额)[号码是为]*$"
)
# Any service's name may stand before `key`. These words make it a key to look things up by.
_LOOKS_UP = lazy_regex(
    r"\b(?:cache|idempoten\w+|dedup\w*|sort|partition|primary|foreign|hash|range|row|shard|group"
    r"|object|s3|file|storage|item|record|entity|issue|project|flag|lookup|lock|message|event"
    r"|document|doc|asset|commit|content|image|blob|node|job|task|thread"
    r"|request|order|unique|start|next|last|evaluated|page|public|pub|publishable|verify|host)\b"
)
_RANDOM = lazy_regex(r"(?=.*?\d\D+\d)(?=.*?[A-Za-z])[A-Za-z0-9+=]+")
_LONGEST = 100


def _spaced(name: str) -> str:
    return " ".join(words(name))


@functools.lru_cache(maxsize=4096)
def _level_of_short_name(name: str) -> Level:
    spaced = _spaced(name)
    is_secret = _SECRET.search(spaced)
    if not (is_secret or _PERSONAL.search(spaced)):
        return Level.PLAIN
    if _DESCRIBES.search(spaced) or _HARMLESS.search(spaced):
        return Level.PLAIN
    return Level.SECRET if is_secret else Level.PERSONAL


def level_of_name(name: str) -> Level:
    return _level_of_short_name(name[-_LONGEST:])


@functools.lru_cache(maxsize=4096)
def _may_name_a_key(name: str) -> bool:
    spaced = _spaced(name)
    return f" {spaced}".endswith(" key") and not _LOOKS_UP.search(spaced)


def may_name_a_key(name: str) -> bool:
    """Whether a name such as `mapbox_key` is a credential's if its value looks random."""
    return name[-3:].lower() == "key" and _may_name_a_key(name[-_LONGEST:])


def is_a_key(name: str, value: object) -> bool:
    if type(value) is not str or not may_name_a_key(name) or not looks_random(value):
        return False
    # With no other word, `key` as often names a digest or an id, which has one letter case.
    return len(name) > 3 or not (value.islower() or value.isupper())


def looks_random(value: str) -> bool:
    return 20 <= len(value) <= 200 and bool(_RANDOM.fullmatch(value))


def names_a_business_number(name: str) -> bool:
    """Whether a key, or the words before a number, call it an order, an amount or the like."""
    return bool(_ORDINARY.search(_spaced(name[-_LONGEST:])))

"""Credentials that only their place gives away: in a command, a function's call or an INSERT."""

from collections.abc import Iterator

from ..._base.text.lazy_regex import lazy_regex
from .keynames import Level, level_of_name
from .literals import BARE, QUOTED, VALUE, is_value, value_spans
from .spans import Span, any_of

_LATER = r"\b[^\n|;]{0,200}? "  # further on in the same command
_WORD = r"[^\s|;]{1,200}+"
_USER = r"(?!\d{1,10}:\d)[\w.@-]{1,100}+"
_PASSWORD = rf"(?!/)(?P<value>{BARE})"
_NO_WORD = r"(?=[^\s/:]{0,100}?[A-Za-z])(?=[^\s/:]{0,100}?[\d!#%*])(?![^\s/:=]{0,100}+[/:=]|-)"
_ARGUMENT = rf"(?:{QUOTED}|[\w.]{{1,100}}+)"

# Each pattern is tried only on text that has one of its words.
_PLACES = {
    "-u --user --proxy-user --auth": (
        r"(?<!\S)(?<!docker run )(?<!docker exec )(?:-[uU]|--user|--proxy-user|--auth)"
        rf"[ =]?[\"']?{_USER}[:%]{_PASSWORD}"
    ),
    "curl": rf"\bcurl{_LATER}-[a-zA-Z]{{1,8}}u [\"']?{_USER}:{_PASSWORD}",
    "-a": rf"\b(?:https?|xh|wget) (?:[^\n|;]{{0,200}}? )?-a [\"']?{_USER}:{_PASSWORD}",
    "-b": rf"\bcurl{_LATER}-b (?=[\"']?[\w.-]{{1,100}}+=){VALUE}",
    "ldap": rf"\bldap[a-z]{{1,8}}{_LATER}-w ?{VALUE}",
    "mysql mariadb 7z": rf"\b(?:mysql\w{{0,8}}|mariadb|7z){_LATER}-p{VALUE}",
    "sshpass login mongo sqlcmd": (
        rf"\b(?:sshpass|login|mongo\w{{0,8}}|sqlcmd){_LATER}-[pP] ?{VALUE}"
    ),
    # Whatever the program: `-p` is a password if it follows a user, and is no port, path or word.
    "-p": rf"(?<!\S)-[uU] {_USER} -[pP] {_NO_WORD}{VALUE}",
    "ipmitool mosquitto_ bcp": rf"\b(?:ipmitool|mosquitto_[ps]ub|bcp){_LATER}-P {VALUE}",
    "useradd usermod cqlsh cypher-shell": (
        rf"\b(?:useradd|usermod|cqlsh|cypher-shell){_LATER}-p {VALUE}"
    ),
    "lftp": rf"\blftp{_LATER}-u {_USER},{_PASSWORD}",
    "freerdp": rf"freerdp{_LATER}/p:{VALUE}",
    "snmp": rf"\bsnmp[a-z]{{3,8}}{_LATER}-c {VALUE}",
    "openssl": rf"\bopenssl (?:enc|aes[\w-]{{0,12}}){_LATER}-[kK] {VALUE}",
    "ssh-keygen": rf"\bssh-keygen{_LATER}-[NP] {VALUE}",
    "nmcli mysqladmin": rf"\b(?:nmcli|mysqladmin){_LATER}password {VALUE}",
    "--body": rf"\bsecret set{_LATER}--body[= ]{VALUE}",
    "rabbitmqctl wpa_passphrase /add": (
        r"\b(?:rabbitmqctl (?:add_user|change_password)|wpa_passphrase|net user)"
        rf" (?:{QUOTED}|{_WORD}) (?![/|>]){VALUE}"
    ),
    "redis-cli": rf"\bredis-cli{_LATER}-a {VALUE}",
    "requirepass masterauth": rf"\b(?:requirepass|masterauth) {VALUE}",
    "zip": rf"\b(?:un)?zip{_LATER}-P {VALUE}",
    "echo": (
        rf"\becho (?:-n )?{VALUE} ?\|[^\n|;]{{0,200}}?"
        r"(?:-stdin|sudo -S|--with-token|chpasswd)"
    ),
    "htpasswd": rf"\bhtpasswd -[a-zA-Z]{{0,5}}b[a-zA-Z]{{0,5}}(?: {_WORD}){{1,2}} {VALUE}",
    "/user:": rf"\bnet use{_LATER}/user:{_WORD} (?!/){VALUE}",
    "vault": rf"\bvault login (?![-\w]{{1,20}}+=|-|[a-z]++\b(?!\.\w)){VALUE}",
    "--from-literal": rf"\bsecret{_LATER}--from-literal[= ][\w.-]{{1,100}}+={VALUE}",
    "convertto-securestring": rf"(?i:\bConvertTo-SecureString (?:-String )?)(?![-$]){VALUE}",
    "machine": rf"\bmachine {_WORD}\s{{1,20}}login {_WORD}\s{{1,20}}password {VALUE}",
    "sqlplus oracle:": (
        r"(?:\bsqlplus(?: -\w)? |\boracle:\w{1,8}:)\w{1,100}+/(?P<value>[^\s@]{1,200}+)"
    ),
    "@tcp( @unix(": r"(?<![\w.-])[\w.-]{1,100}+:(?P<value>[^\s@]{1,200}+)@(?:tcp|unix)\(",
    # As in auth=("ann", "..."), HTTPBasicAuth("ann", "...") and smtp.login("ann", "...").
    "auth login(": (rf"(?:[Aa]uth(?:enticate)? ?=? ?|login)\( ?{_ARGUMENT}, ?(?P<value>{QUOTED})"),
    "credential( credentials(": rf"Credentials?\( ?{_ARGUMENT}, ?(?P<value>{QUOTED})",
    "getconnection( _connect(": (
        rf"(?:getConnection|mysqli?_connect)\( ?(?:{_ARGUMENT}, ?){{2}}(?P<value>{QUOTED})"
    ),
    ".send_keys( .sendkeys( .fill( .type(": (
        r"(?i:password)[\w\"'\]]{1,20}+\)\.(?:send_keys|sendKeys|fill|type)"
        rf"\((?P<value>{QUOTED})"
    ),
    "password( token( secret( key(": (
        r"(?:\b(?:set|with)_?|\.)(?i:password|(?:access|auth)_?token|(?:client_?)?secret|api_?key)"
        rf"\((?P<value>{QUOTED})\)"
    ),
}
_PATTERNS = {words: lazy_regex(pattern) for words, pattern in _PLACES.items()}
_WORDS = {word: pattern for words, pattern in _PATTERNS.items() for word in words.split()}
_ANY_WORD = any_of(_WORDS)

_INSERT = lazy_regex(r"(?i)\binsert into [^\s(]{1,200}+ ?\(([^()]{1,4000}+)\)\s{0,40}values\s*+")
_IN_A_ROW = lazy_regex(r"'(?:[^']|'')*+'|[(),;]|[^\s'(),;]++")


def command_spans(text: str, lower: str) -> Iterator[Span]:
    """`lower` is the text in lower case."""
    if _ANY_WORD.search(lower):
        patterns = {pattern for word, pattern in _WORDS.items() if word in lower}
        yield from value_spans(text, patterns)
    if "insert into" in lower:
        yield from _inserted_secrets(text)


def _inserted_secrets(text: str) -> Iterator[Span]:
    """The values of the columns that are named like a credential, in every row."""
    inserts = list(_INSERT.finditer(text))
    for insert, end in zip(inserts, [*(i.start() for i in inserts[1:]), len(text)], strict=False):
        names = (name.strip(' \n"`[]') for name in insert[1].split(","))
        secret = {i for i, name in enumerate(names) if level_of_name(name) == Level.SECRET}
        depth = column = 0
        for piece in _IN_A_ROW.finditer(text, insert.end(), end) if secret else ():
            if piece[0] in ("(", ")"):
                column = column if depth else 0
                depth += 1 if piece[0] == "(" else -1
            elif piece[0] == ",":
                column += depth == 1
            elif depth < 1:
                break
            elif column in secret and piece[0][0] in "'\"0123456789" and is_value(piece[0]):
                yield piece.span()

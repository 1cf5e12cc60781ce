"""Keep the user's keys out of the task's commands, and out of everything that is stored or shown."""

import os
import re
from collections.abc import Iterable, Mapping

from autoresearch.process import per_command
from autoresearch.process.toolchains import is_ordinary

SECRET_NAME = re.compile(
    r"(^|_)(\w*(API|ACCESS|SECRET|PRIVATE|AUTH|LICENSE)KEY|KEYS?|\w*TOKEN|\w*SECRETS?|\w*PASSW(OR)?D|PASSPHRASE"
    r"|CREDENTIALS?|CREDS|PAT|COOKIES?|AUTH|AUTHORIZATION|BEARER|JWT|HEADERS|DSN|\w*WEBHOOK|CONN(ECTION)?_?STR(ING)?)"
    r"\d*($|_)|^(BW|OP)_SESSION",
    re.I,
)
MAY_BE_A_PASSWORD = re.compile(r"(?<!BY)(?<!COM)(?<!MULTI)(PASS|PASSCODE|PW|PSW)($|_)|(?<!^)(?<!^OLD)PWD($|_)", re.I)
BY_NAME_AND_VALUE = [
    (re.compile("KEY$", re.I), re.compile(r"[\w+/=-]{16,}")),
    (re.compile("DB|DATABASE|CONN|ORACLE", re.I), re.compile(r"\w+[/:][^\s/]+@\S+")),
]
SETTING = re.compile(r"\d{1,3}|true|false|yes|no|on|off|", re.I)  # as in PASS_AT_K=5
ISSUED_KEY = (
    r"\b(?:sk-[\w-]{20,}|[sr]k_live_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}"
    r"|hf_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})"
)
# Finds a secret inside a value, whatever the variable is called. The one group that matches is the secret.
SECRET_PART = re.compile(
    r"://[^/\s:@]*:(?!\d+/)([^\s@]+)@"
    r"|^\w+:([^\s@]+)@(?:tcp|unix)\("
    r"""|"(?i:\w*(?:password|secret|token|api_?key))"\s*:\s*"([^"]{4,})\""""
    r"|\b(?:Bearer|Authorization: Basic) (\S{8,})"
    r"|/bot\d+:([\w-]{8,})"
    r"|https?://([^/\s:@]{16,})@"
    r"|(?:^|[;&?.\s-])(?i:\w*(?:password|secret|token)|pwd|(?:api|account|access)_?key|key|sig)=([^;&\s]{4,})"
    r"|://(?:hooks\.slack\.com|discord(?:app)?\.com/api/webhooks)/(\S+)"
    rf"|({ISSUED_KEY})"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(\S+)"
)
VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
SHORTEST_SECRET = 8  # replacing a shorter value wherever it occurs would mangle ordinary text
MASK = "[secret]"

_declared: set[str] = set()


def declare_secret(texts: Iterable[str]) -> None:
    """Treat the variables that these texts name as secrets from now on, in this process."""
    names = {name for text in texts for name in VARIABLE.findall(text) if not is_ordinary(name)}
    if not names <= _declared:
        _declared.update(names)
        per_command.forget()


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable is a secret, mainly by its name. A count such as TOKEN_BUDGET=1000 is not."""
    if name in _declared or (MAY_BE_A_PASSWORD.search(name) and not SETTING.fullmatch(value)):
        return True
    if any(names.search(name) and values.fullmatch(value) for names, values in BY_NAME_AND_VALUE):
        return True
    return bool(SECRET_NAME.search(name)) and not (value.isdigit() and "TOKEN" in name.upper())


def without_declared(environment: Mapping[str, str]) -> dict[str, str]:
    """Remove only the declared secrets from an environment. This is for an agent, which needs its own key."""
    return {name: value for name, value in environment.items() if name not in _declared}


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """Remove all secrets from an environment. A proxy stays, even with a password, since downloads need it."""
    return {name: value for name, value in environment.items() if not _holds_a_secret(name, value)}


@per_command.cached  # the device waits for this, before each run
def _holds_a_secret(name: str, value: str) -> bool:
    return is_secret(name, value) or bool(SECRET_PART.search(value) and not is_a_proxy(name))


def is_a_proxy(name: str) -> bool:
    return name.lower().endswith("_proxy")


def redact(text: str) -> str:
    for secret in _secrets():
        text = text.replace(secret, MASK)
    return text


def secrets_in(text: str) -> list[str]:
    """Return the known secrets in a text, except those that occur there only as parts of longer ones."""
    found = []
    for secret in _secrets():
        if secret in text:
            found.append(secret)
            text = text.replace(secret, MASK)
    return found


def adds_a_secret(old: str, new: str) -> bool:
    """Return whether `new` holds a secret that `old` does not.

    A plain word, such as the password `postgres`, does not count, since code may hold it by chance.
    """
    added = set(secrets_in(new)) - set(secrets_in(old))
    return not all(re.fullmatch("[a-z]{,12}", secret) for secret in added)


def unmask(text: str, original: str) -> str:
    """Put the secrets back where a model has copied masks from the masked original.

    A mask is left as it is if its secret could only be guessed.
    """
    if MASK not in text or not (secrets := secrets_in(original)):
        return text
    if len(secrets) == 1 and MASK not in original:
        return text.replace(MASK, secrets[0])
    meanings: dict[str, set[str]] = {}
    for line in map(str.strip, original.splitlines()):
        meanings.setdefault(redact(line), set()).add(line)
    lines = text.splitlines(keepends=True)
    for index, line in enumerate(lines):
        if MASK in line and len(meant := meanings.get(line.strip(), set())) == 1:
            lines[index] = line.replace(line.strip(), next(iter(meant)))
    return "".join(lines)


@per_command.cached
def _secrets() -> list[str]:
    """Return the secret values in the environment, the longest first.

    Output is masked line by line, so each line of a value is a secret by itself.
    """
    named = [line.strip() for name, value in os.environ.items() if is_secret(name, value) for line in value.split("\n")]
    parts = ["".join(groups) for value in os.environ.values() for groups in SECRET_PART.findall(value)]
    # Variables such as SSH_AUTH_SOCK hold a path, which is no secret.
    values = {v for v in named + parts if len(v) >= SHORTEST_SECRET and not (v[0] == "/" and os.path.exists(v))}  # noqa: PTH110
    return sorted(values, key=len, reverse=True)

"""Recognise a file of keys by its name, and a key by the line that holds it."""

import re
from pathlib import PurePath

from autoresearch.process.secrets import ISSUED_KEY, adds_a_secret

WORD = (
    r"(secrets?|credentials?|creds|token|stored_tokens|passwords?|(api|access|private|secret)?[_-]?keys?|auth|cookies)"
)
NAME = re.compile(
    r"\.env(rc|[._-].*)?|[._]netrc|\.(npmrc|pypirc|pgpass|my\.cnf|git-credentials|htpasswd|s3cfg|boto|dockercfg)"
    r"|id_(rsa|dsa|ecdsa|ed25519)[\w-]*|kubeconfig|kaggle\.json|.*service[_-]?account.*\.json"
    r"|.*\.(env|pem|key|p12|pfx|p8|ppk|jks|keystore|kdbx|tfvars|tfstate|token|secret)"
    rf"|(.*[._-])?{WORD}([._-].*)?\.(json|ya?ml|txt|ini|toml|cfg|conf|properties|xml)|(.*[._-]|){WORD}",
    re.I,
)
FOLDERS = ("secrets", ".secrets", "credentials")
TEMPLATE = re.compile(r"[._-](example|sample|template|dist)($|\.)", re.I)
KEY = re.compile(
    rf"{ISSUED_KEY}|-----BEGIN [A-Z ]*PRIVATE KEY-----|://[^/\s:@]*:[^/\s@${{}}<>]{{8,}}@"
    # In code, a value without quotes is an expression, and `token_ids2` has a digit too.
    r"""|(?i:api_?key|access_?key|secret(_?key)?|token|passw(or)?d)["']?\s*[:=]\s*"""
    r"""(["'](?=[\w+/=-]*\d)[\w+/=-]{16,}["']|(?=[A-Za-z+/=-]*\d)[A-Za-z\d+/=-]{20,}\s*$)"""
    r"""|(?i:_key)["']?\s*[:=]\s*["'][\w-]*(?=[A-Za-z]*\d)[A-Za-z\d]{24,}["']"""
    r"""|(?i:passw(or)?d|_pass)["']?\s*([:=]\s*["'](?=\S*[\d!#%&*@])[^\s${}"']{8,}["']|: (?=\S*\d)[^\s${}.(,]{8,}$)"""
)
LONGEST_LINE = 2000


def is_named_like_keys(path: str | PurePath) -> bool:
    file = PurePath(path)
    is_among_keys = file.parent.name in FOLDERS and file.suffix in ("", ".txt", ".json", ".yaml", ".yml")
    return bool(NAME.fullmatch(file.name) or is_among_keys) and not TEMPLATE.search(file.name)


def adds_a_key(old: str, new: str) -> bool:
    if adds_a_secret(old, new):
        return True
    return any(KEY.search(line[:LONGEST_LINE]) for line in set(new.splitlines()) - set(old.splitlines()))

"""Keep the user's keys out of the task's commands, and out of everything that is stored or shown."""

import functools
import os
import re
from collections.abc import Mapping

SECRET_NAME = re.compile(
    r"(^|_)(\w*APIKEY|KEY|TOKEN|SECRETS?|\w*PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|PAT|COOKIE|AUTH|HEADERS)($|_)", re.I
)
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
SHORTEST_SECRET = 8  # replacing a shorter value wherever it occurs would mangle ordinary text
# Where common programs keep their logins.
KEY_FILES = ["~/.ssh", "~/.gnupg", "~/.aws", "~/.azure", "~/.kube", "~/.config/gcloud", "~/.config/gh", "~/.netrc"]
KEY_FILES += ["~/.git-credentials", "~/.docker/config.json", "~/.pypirc", "~/.npmrc", "~/.cargo/credentials.toml"]
KEY_FILES += ["~/.cache/huggingface/token", "~/.cache/huggingface/stored_tokens", "$HF_HOME/token", "~/.kaggle"]
MASK = "[secret]"


def is_secret(name: str, value: str) -> bool:
    """By its name. A count such as TOKEN_BUDGET=1000 is none."""
    return bool(SECRET_NAME.search(name)) and not (value.isdigit() and "TOKEN" in name.upper())


def without_secrets(environment: Mapping[str, str]) -> dict[str, str]:
    """A proxy stays, password and all, since downloads need it."""
    return {
        name: value
        for name, value in environment.items()
        if not is_secret(name, value) and (name.lower().endswith("_proxy") or not URL_PASSWORD.search(value))
    }


def redact(text: str) -> str:
    for secret in _secrets():
        text = text.replace(secret, MASK)
    return text


@functools.cache
def _secrets() -> list[str]:
    named = [value.strip() for name, value in os.environ.items() if is_secret(name, value)]
    in_urls = [password for value in os.environ.values() for password in URL_PASSWORD.findall(value)]
    # Variables such as SSH_AUTH_SOCK hold a path, which is no secret.
    values = {v for v in named + in_urls if len(v) >= SHORTEST_SECRET and not os.path.exists(v)}  # noqa: PTH110
    return sorted(values, key=len, reverse=True)

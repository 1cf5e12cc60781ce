"""Sends its stdin to one URL, through Apprise."""

import os
import re
import sys

from apprise import Apprise, NotifyFormat

from autoresearch.commands.notify.sender import URL_VARIABLE
from autoresearch.text import decode

MENTION = re.compile(r"@(?=everyone|here|channel|all\b)|<(?=[!@])")  # with which an agent could ring a whole chat


def _for_json(url: str) -> str:
    """A web address that is no known service's gets the message as JSON. Apprise sends only `-name=value` on."""
    address, mark, query = url.partition("?")
    if not url.startswith("http"):
        return url
    return re.sub(r"^http", "json", address) + mark + "&".join(f"-{pair}" for pair in query.split("&") if pair)


def main() -> None:
    url = os.environ[URL_VARIABLE]
    service = Apprise()
    if not service.add(url) and not service.add(_for_json(url)):
        sys.exit("Apprise knows no such URL")
    message = MENTION.sub("\\g<0>\u200b", decode(sys.stdin.buffer.read()).strip())
    if not service.notify(message, title="autoresearch", body_format=NotifyFormat.TEXT):
        sys.exit("the service could not be reached, or refused it")


if __name__ == "__main__":
    main()

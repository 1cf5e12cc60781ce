"""A program that sends its stdin to one URL, through Apprise."""

import os
import re
import sys

from apprise import Apprise, NotifyFormat

from autoresearch.commands.notify.sender import URL_VARIABLE
from autoresearch.text import decode

MENTION = re.compile(r"@(?=everyone|here|channel|all\b)|<(?=[!@])")  # an agent could ping a whole chat with these


def _for_json(url: str) -> str:
    """Turn an http or https address into the Apprise URL that posts the message there as JSON.

    Each parameter of the query gets a leading dash, because Apprise passes on only those written as `-name=value`.
    """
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

"""Any OpenAI-compatible chat endpoint. The model writes its edit in its reply, and we apply it."""

import os
import re
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from autoresearch.agents.agent import AbsentError, Options, Reply, TurnInput, total
from autoresearch.agents.endpoint import Answer, Endpoint, Message
from autoresearch.agents.markup import EditError, without_thoughts
from autoresearch.agents.search_replace import LONGEST_REPLY, apply_edits
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure

OPENAI = "https://api.openai.com/v1"
ENDPOINT = re.compile(r"https?://([^\s/@]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/\S*)?")
MOST_ASKS = 3
CUT_SHORT = "Your reply was cut short at its limit of tokens, which your thinking counts towards. Be briefer."
FORMAT = """
# Format

You have no tools: write the edit in your reply, as one or more blocks like this one. SEARCH must copy whole lines
of the file exactly, and enough of them to be unique.

{example}
<<<<<<< SEARCH
the lines as they are
=======
the lines as they should be
>>>>>>> REPLACE

To write a whole file instead, give its path on a line, and then all of its text in a code fence that is longer than
any inside it. End with the line of JSON.
"""


class ApiAgent:
    """An agent without tools, which is asked again if its edit does not apply."""

    reads_files = False
    reads_prompt = True

    def __init__(self, options: Options) -> None:
        self.options = options

    @property
    def base_url(self) -> str:
        return self.options.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI

    @property
    def key(self) -> str | None:
        return os.environ.get("OPENAI_API_KEY")

    @property
    def knows_cost(self) -> bool:
        return self.options.prices is not None

    @property
    def is_local(self) -> bool:
        return urlsplit(self.base_url).hostname in ("localhost", "127.0.0.1", "::1", "0.0.0.0")

    @property
    def payer(self) -> str | None:
        if self.is_local or not self.key:
            return None
        return f"OPENAI_API_KEY at {urlsplit(self.base_url).hostname}, by the token"

    def check(self, folder: Path, files: list[str]) -> None:
        if not self.options.model:
            raise AbsentError(f"The {self.options.name} agent needs a model. Name one with --model.")
        if not ENDPOINT.fullmatch(self.base_url):
            raise SetupError(f"The endpoint {self.base_url!r} is not an address like http://localhost:8000/v1.")
        if self.base_url == OPENAI and not self.key:
            raise AbsentError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for another endpoint.")

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        # These texts are written back, so a byte that is no UTF-8 has to survive.
        files = {
            name: (turn_input.folder / name).read_bytes().decode(errors="surrogateescape") for name in turn_input.files
        }
        form = ""
        if files or not turn_input.role:
            form = FORMAT.format(example=next(iter(files), "file.txt"))
        messages = [{"role": "user", "content": turn_input.prompt + form}]
        answers: list[Answer] = []
        for _ in range(MOST_ASKS):
            allowance = turn_input.allowance
            if allowance is not None:
                allowance -= total([answer.usage for answer in answers]).cost or 0
            answer = await self.ask(messages, allowance)
            answers.append(answer)
            turn_input.log.add(f"--- the model\n{answer.text}")
            text = without_thoughts(answer.text[: LONGEST_REPLY + 1])
            failure = answer.failure
            is_a_note = not form or (turn_input.role and "<<<<<<<" not in text)
            if failure or (is_a_note and not answer.is_cut):
                break
            problem: str | None = CUT_SHORT
            if not answer.is_cut:
                problem = _apply(answer.text, files, turn_input.folder)
            if not problem:
                break
            turn_input.log.add(f"--- the runner\n{problem}")
            request = "Send the whole edit again, and end with the line of JSON." if form else "Reply again."
            messages.append({"role": "assistant", "content": text.strip() or "(nothing)"})
            messages.append({"role": "user", "content": f"{problem}\n\nNothing was changed. {request}"})
            failure = Failure(kind="empty", message=f"its edit did not apply ({problem.splitlines()[0]})")
        if all(answer.is_cut for answer in answers):
            message = (
                f"{MOST_ASKS} replies in a row were cut off, the last after {answer.usage.output_tokens:,} tokens. "
                "Raise `max_tokens` under `agent` or the server's context, or choose a model that thinks less"
            )
            failure = Failure(kind="fatal", message=message)
        return Reply(text, total([answer.usage for answer in answers]), failure)

    async def ask(self, messages: list[Message], allowance: float | None) -> Answer:
        return await self._endpoint.ask(messages, allowance)

    @cached_property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.base_url, self.key, self.options)


def _apply(reply: str, files: dict[str, str], folder: Path) -> str | None:
    """Returns what was wrong with it, if anything."""
    try:
        _write(folder, apply_edits(reply, files))
    except EditError as error:
        return str(error)
    return None


def _write(folder: Path, texts: dict[str, str]) -> None:
    """This runs unconfined, so it checks for itself that nothing leaves the copy through a link."""
    for name in texts:
        if not (folder / name).resolve().is_relative_to(folder) or (folder / name).is_dir():
            raise EditError(f"{name} is not a file that you may edit.")
    for name, text in texts.items():
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode(errors="surrogateescape"))
        except (FileExistsError, NotADirectoryError, UnicodeError) as error:
            raise EditError(f"{name} cannot be written: {error}") from error

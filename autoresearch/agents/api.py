"""Any OpenAI-compatible chat endpoint. The model writes its edit in its reply, and we apply it."""

import asyncio
import importlib
import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from autoresearch.agents.agent import Brief, Options, Reply, priced, total
from autoresearch.agents.edits import THINKING, EditError, apply_edits
from autoresearch.agents.failures import classify
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure, Usage

OPENAI = "https://api.openai.com/v1"
ENDPOINT = re.compile(r"https?://([^\s/@]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/\S*)?")
MOST_ASKS = 3
CAPPED_REPLY_TOKENS, SHORTEST_REPLY_TOKENS = 16_384, 256
LOGIN = "Set OPENAI_API_KEY to a key that this endpoint accepts"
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

To write a whole file instead, give its path on a line, and then all of its text in a code fence. End with the line
of JSON.
"""

Message = dict[str, str]


class ApiAgent:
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

    def check(self, folder: Path, files: list[str]) -> None:
        if not self.options.model:
            raise SetupError(f"The {self.options.name} agent needs a model. Name one with --model.")
        if not ENDPOINT.fullmatch(self.base_url):
            raise SetupError(f"The endpoint {self.base_url!r} is not an address like http://localhost:8000/v1.")
        if self.base_url == OPENAI and not self.key:
            raise SetupError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for another endpoint.")

    async def take_turn(self, brief: Brief) -> Reply:
        files = {name: (brief.folder / name).read_bytes().decode(errors="surrogateescape") for name in brief.files}
        form = "" if brief.role and not files else FORMAT.format(example=next(iter(files), "file.txt"))
        messages = [{"role": "user", "content": brief.prompt + form}]
        usages: list[Usage] = []
        for _ in range(MOST_ASKS):
            allowance = None if brief.allowance is None else brief.allowance - (total(usages).cost or 0)
            reply = await self.ask(messages, allowance)
            usages.append(reply.usage)
            brief.log.add(f"--- the model\n{reply.text}")
            if reply.failure or not form or (brief.role and "<<<<<<<" not in reply.text):
                break
            try:
                _write(brief.folder, apply_edits(reply.text, files))
                break
            except EditError as error:
                brief.log.add(f"--- the runner\n{error}")
                feedback = f"{error}\n\nNothing was changed. Send the whole edit again, and end with the line of JSON."
                messages += [{"role": "assistant", "content": reply.text}, {"role": "user", "content": feedback}]
                told = str(error).partition("\n")[0]
                reply = replace(reply, failure=Failure(kind="empty", message=f"its edit did not apply ({told})"))
        return Reply(THINKING.sub("", reply.text), total(usages), reply.failure)

    async def ask(self, messages: list[Message], allowance: float | None) -> Reply:
        openai = await asyncio.to_thread(importlib.import_module, "openai")  # slow enough to stall the device's slot
        longest = self._longest_reply(messages, allowance)
        if longest is not None and longest < min(SHORTEST_REPLY_TOKENS, self.options.max_tokens or CAPPED_REPLY_TOKENS):
            return Reply(
                usage=Usage(cost=0), failure=Failure(kind="budget", message="another call would pass --max-cost")
            )
        limit = {"max_completion_tokens" if self.base_url == OPENAI else "max_tokens": longest} if longest else {}
        try:
            chat = self._client.chat.completions.with_raw_response
            answer = await chat.create(model=self.options.model, messages=messages, **limit)
            return self._read(answer.http_response.json(), messages)
        except openai.APIStatusError as error:
            details = f"{error.response.text}\nretry-after: {error.response.headers.get('retry-after', '')}"
            return Reply(usage=Usage(cost=0), failure=classify(error.message, error.status_code, details, LOGIN))
        except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
            return Reply(failure=Failure(kind="transient", message=f"no whole answer from {self.base_url}: {error}"))

    @cached_property
    def _client(self) -> Any:
        import openai

        return openai.AsyncOpenAI(base_url=self.base_url, api_key=self.key or "none", max_retries=0, timeout=None)

    def _read(self, body: dict[str, Any], messages: list[Message]) -> Reply:
        if error := body.get("error"):  # some gateways put it under status 200
            return Reply(failure=classify(str(error), login=LOGIN))
        content = body["choices"][0]["message"].get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        # Where a server does not count, the cap still has to hold.
        guess = {"prompt_tokens": most_tokens(messages), "completion_tokens": most_tokens([{"content": text}])}
        tokens: dict[str, Any] = body.get("usage") or guess
        cached = (tokens.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        usage = Usage(
            input_tokens=(tokens.get("prompt_tokens") or 0) - cached,
            cached_tokens=cached,
            output_tokens=tokens.get("completion_tokens") or 0,
            cost=tokens.get("cost") if isinstance(tokens.get("cost"), int | float) else None,
        )
        return Reply(text, priced(usage, self.options))

    def _longest_reply(self, messages: list[Message], allowance: float | None) -> int | None:
        """In tokens. Under a cap, no more than what is left will pay for."""
        prices = self.options.prices
        if allowance is None or not prices:
            return self.options.max_tokens
        for_the_reply = allowance * 1e6 - most_tokens(messages) * prices.input
        return int(min(self.options.max_tokens or CAPPED_REPLY_TOKENS, for_the_reply / (prices.output or 1e-9)))


def most_tokens(messages: list[Message]) -> int:
    """Prose and code take three to four bytes for a token, and columns of figures about two."""
    return sum(len(message["content"].encode(errors="replace")) for message in messages) // 2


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

"""The back end for Ollama: the API agent with local defaults.

It also refuses a prompt that the server would silently truncate.
"""

import asyncio
import json
import os
import re
import urllib.request
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoresearch.agents.agent import Reply, TurnInput
from autoresearch.agents.backends.api import ApiAgent
from autoresearch.agents.backends.endpoint import Answer, Extras, Message, size_in_bytes
from autoresearch.errors import SetupError
from autoresearch.history.values import Failure

ROOM_TOKENS = 2048  # context to leave free for the reply
PROMPT_BYTES = 9000  # the usual size of the instructions and history, once the session is under way


class Ollama(ApiAgent):
    """A model on an Ollama server. If the server is local, the model is unloaded after each turn."""

    can_resume = False  # its context is small, and unloading it empties its cache
    _context: int | None = None

    @property
    def base_url(self) -> str:
        host = self.options.base_url or os.environ.get("OLLAMA_HOST") or "localhost"
        if "://" not in host:
            if not re.search(r":\w+/?$", host):
                host += ":11434"
            host = f"http://{host}"
        return host.rstrip("/").removesuffix("/v1") + "/v1"

    @property
    def key(self) -> str | None:
        return None  # OPENAI_API_KEY must not be sent to this server

    @property
    def knows_cost(self) -> bool:
        return True

    def check(self, folder: Path, files: list[str]) -> None:
        super().check(folder, files)
        model = self.options.model
        try:
            self._call("generate", model=model)  # loads it, which settles its context size
            loaded = [entry for entry in self._call("ps")["models"] if entry["name"] in (model, f"{model}:latest")]
        except (OSError, ValueError, LookupError) as error:
            fix = f"Start it with `ollama serve`, and fetch the model with `ollama pull {model}`"
            raise SetupError(f"Ollama at {self.base_url} could not load {model}: {error}. {fix}.") from error
        self._context = loaded[0].get("context_length") if loaded else None
        self._unload()
        texts = [folder / name for name in [*files, "program.md"]]
        problem = self._too_long(PROMPT_BYTES + sum(path.stat().st_size for path in texts if path.is_file()))
        if problem:
            raise SetupError(f"{problem}.")

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        try:
            reply = await super().take_turn(turn_input)
        finally:
            await asyncio.to_thread(self._unload)
        return replace(reply, usage=reply.usage.model_copy(update={"cost": reply.usage.cost or 0.0}))

    async def ask(self, messages: list[Message], allowance: float | None, extras: Extras) -> Answer:
        problem = self._too_long(size_in_bytes(messages))
        if problem and len(messages) == 1:
            return Answer(failure=Failure(kind="overflow", message=problem))
        if problem:  # only this turn's calls and retries have made it too long
            return Answer(failure=Failure(kind="empty", message=problem))
        return await super().ask(messages, allowance, extras)

    def _too_long(self, prompt_bytes: int) -> str | None:
        needed = prompt_bytes // 3 + ROOM_TOKENS
        if not self._context or needed <= self._context:
            return None
        return (
            f"A turn needs about {needed:,} tokens of context, and Ollama gives only {self._context:,}. "
            f"Start it with: OLLAMA_CONTEXT_LENGTH={2 ** (2 * needed).bit_length()} ollama serve"
        )

    def _unload(self) -> None:
        """Unload a local model, which would otherwise hold GPU memory throughout the next run."""
        if self.is_local:
            with suppress(OSError, ValueError):
                self._call("generate", model=self.options.model, keep_alive=0)

    def _call(self, path: str, **fields: Any) -> Any:
        body = json.dumps({**fields, "stream": False}).encode() if fields else None
        url = f"{self.base_url.removesuffix('/v1')}/api/{path}"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=600) as answer:
            return json.load(answer)

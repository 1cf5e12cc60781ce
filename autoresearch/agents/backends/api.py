"""The `api` agent, which works with any OpenAI-compatible chat endpoint."""

import os
import re
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from autoresearch.agents.agent import AbsentError, Options, Reply, ToolStyle, TurnInput
from autoresearch.agents.backends.chat import Chat
from autoresearch.agents.backends.endpoint import Answer, Endpoint, Extras, Message
from autoresearch.agents.backends.prices import with_published_prices
from autoresearch.errors import SetupError

OPENAI = "https://api.openai.com/v1"
ENDPOINT = re.compile(r"https?://([^\s/@]*@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?]\S*)?")


class ApiAgent:
    """A model that is called directly at a URL, with no agent program in between."""

    reads_files = False
    reads_prompt = True
    can_resume = True

    def __init__(self, options: Options) -> None:
        self.options = options
        self.options = with_published_prices(options, url=self.base_url)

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

    @property
    def tool_style(self) -> ToolStyle | None:
        return None if "tools" in self._endpoint.refused_extras else "functions"

    def needs(self) -> list[Path]:
        return []

    async def take_turn(self, turn_input: TurnInput) -> Reply:
        return await Chat(turn_input, self.ask).run()

    async def ask(self, messages: list[Message], allowance: float | None, extras: Extras) -> Answer:
        return await self._endpoint.ask(messages, allowance, extras)

    @cached_property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.base_url, self.key, self.options)

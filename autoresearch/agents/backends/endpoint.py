"""Call an OpenAI-compatible chat endpoint: adapt to its dialect, limit the reply's length, and work out the cost."""

import asyncio
import importlib
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from autoresearch.agents.agent import Options, Reply, priced
from autoresearch.agents.backends.failures import affordable_tokens, classify
from autoresearch.history.values import Failure, Usage

LOGIN = "Set OPENAI_API_KEY to a key that this endpoint accepts"
SHORTEST_REPLY_TOKENS = 256
USUAL_REPLY_TOKENS = 16_384
LONGEST_REPLY_TOKENS = 131_072
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
UNKNOWN_FIELD = re.compile("unsupported|unknown|extra", re.I)  # such a refusal may quote the value too
EXTRA_WORDS = {"tools": "tool|function", "web_search_options": "web.?search", "temperature": "temperature"}
FINISHED = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "tool_calls")
OUT_OF_TOKENS = re.compile("length|max_")
ENDS_WITH_THE_IDEA = re.compile(r'"description"[^{}]*\}[\s`]*\Z')
OVER_THE_CAP = Failure(kind="budget", message="another call would pass --max-cost")

Message = dict[str, Any]
Extras = dict[str, Any]  # the fields of a request that not every host accepts


@dataclass(frozen=True)
class Answer(Reply):
    """The endpoint's reply to one call."""

    is_cut: bool = False  # the model ran out of tokens, so the text is incomplete
    message: Message = field(default_factory=dict)  # as received, since some hosts want their own fields back

    @property
    def calls(self) -> list[dict[str, Any]]:
        return self.message.get("tool_calls") or []


class Endpoint:
    """A chat endpoint. It learns which fields and limits the host accepts from refusals, which cost nothing."""

    def __init__(self, base_url: str, key: str | None, options: Options) -> None:
        address, _, query = base_url.partition("?")
        self._base_url = address.rstrip("/").removesuffix("/chat/completions")
        self._query = dict(parse_qsl(query, keep_blank_values=True))  # it may hold a key, so messages never show it
        self._key = key
        self._options = options
        self._limit_fields = list(LIMIT_FIELDS)  # the first has not been refused yet
        self._wanted_tokens = options.max_tokens
        self._accepted_tokens = options.max_tokens or LONGEST_REPLY_TOKENS
        self._accepted_extras: set[str] = set()
        self._bare_refusals = 0
        self.refused_extras: set[str] = set()

    async def ask(self, messages: list[Message], allowance: float | None, extras: Extras) -> Answer:
        offered = {name: value for name, value in extras.items() if name not in self.refused_extras}
        openai = await asyncio.to_thread(importlib.import_module, "openai")  # slow enough to stall the runner
        affordable = self._affordable_tokens([*messages, {"content": offered or ""}], allowance)
        if affordable is not None and affordable < min(SHORTEST_REPLY_TOKENS, self._accepted_tokens):
            return Answer(usage=Usage(cost=0), failure=OVER_THE_CAP)
        covered = None  # reply tokens that the account's credit covers; found anew each call, as it may be topped up
        while True:
            limit = min(filter(None, [self._limit(affordable), covered]), default=None)
            try:
                answer = self._read(await self._post(messages, limit, offered), messages, limit)
            except openai.APIStatusError as error:
                if (fewer := affordable_tokens(error.response.text)) and (not limit or fewer < limit):
                    covered = fewer
                    continue
                if limit and self._learn_from(error.status_code, error.response.text, limit):
                    continue
                details = f"{error.response.text}\nretry-after: {error.response.headers.get('retry-after', '')}"
                failure = classify(error.message, error.status_code, details, LOGIN)
                is_explained = failure.kind == "overflow" or "reasoning_effort" in error.response.text
                if not is_explained and (
                    doubted := self._doubted_extra(error.status_code, error.response.text, offered)
                ):
                    del offered[doubted]
                    continue
                return Answer(usage=Usage(cost=0), failure=failure)
            except (openai.OpenAIError, ValueError, LookupError, TypeError, AttributeError) as error:
                cause = f"no whole answer from {self._base_url}: {error}"
                return Answer(failure=Failure(kind="transient", message=cause))
            self._accepted_extras |= offered.keys() - {"temperature"}  # a later phase's temperature may be refused
            self.refused_extras |= extras.keys() - offered.keys()
            if answer.is_cut:
                return self._after_a_cut(answer, limit, affordable)
            return answer

    async def _post(self, messages: list[Message], limit: int | None, extras: Extras) -> Any:
        fields: dict[str, Any] = {"extra_body": extras}
        if self._options.reasoning_effort:
            fields["reasoning_effort"] = self._options.reasoning_effort
        if limit:
            fields[self._limit_fields[0]] = limit
        chat = self._client.chat.completions.with_raw_response
        # Some gateways stream unless they are told not to.
        answer = await chat.create(model=self._options.model, messages=messages, stream=False, **fields)
        return answer.http_response.json()

    @cached_property
    def _client(self) -> Any:
        import openai

        is_azure = "api-version" in self._query  # Azure takes the key in a header of its own
        return openai.AsyncOpenAI(
            base_url=self._base_url,
            api_key=self._key or "none",
            default_query=self._query,
            default_headers={"api-key": self._key} if is_azure and self._key else None,
            max_retries=0,
            timeout=None,
        )

    def _affordable_tokens(self, messages: list[Message], allowance: float | None) -> int | None:
        prices = self._options.prices
        if allowance is None or not prices:
            return None
        for_the_reply = allowance * 1e6 - most_tokens(messages) * prices.input
        return int(for_the_reply / (prices.output or 1e-9))

    def _limit(self, affordable: int | None) -> int | None:
        """Return the token limit for the next reply.

        None leaves the limit to the host, which usually allows the model's maximum.
        """
        if affordable is not None:
            return min(self._wanted_tokens or USUAL_REPLY_TOKENS, self._accepted_tokens, affordable)
        if self._wanted_tokens:
            return min(self._wanted_tokens, self._accepted_tokens)
        return None

    def _learn_from(self, status: int, refusal: str, limit: int) -> bool:
        """If the host refused the token limit, switch to its other field name or lower it.

        Return whether the request is now worth sending again.
        """
        if status not in (400, 422):
            return False
        names_the_field = self._limit_fields[0] in refusal
        numbers = {int(digits) for digits in re.findall(r"\b\d{3,7}\b", refusal)} - {status}
        bounds = [number for number in numbers if SHORTEST_REPLY_TOKENS <= number < limit]
        is_of_its_size = limit in numbers or (names_the_field and bounds)
        is_of_its_name = names_the_field and (UNKNOWN_FIELD.search(refusal) or not is_of_its_size)
        if is_of_its_name and len(self._limit_fields) > 1:
            del self._limit_fields[0]
            return True
        if is_of_its_size and limit >= 2 * SHORTEST_REPLY_TOKENS:
            self._accepted_tokens = max([limit // 2, *bounds])
            return True
        return False

    def _doubted_extra(self, status: int, refusal: str, offered: Extras) -> str | None:
        """Return the optional field that may have caused a refusal, so that the request can be retried without it.

        Hosts word this refusal in many ways, so the field counts as unsupported only if the retry works.
        """
        untried = [name for name in offered if name not in self._accepted_extras]
        named = [name for name in untried if re.search(EXTRA_WORDS[name], refusal, re.I)]
        if named and status in (400, 404, 422, 500, 501):
            return named[0]
        if not untried or status not in (400, 422):
            return None
        self._bare_refusals += 1
        return untried[-1] if self._bare_refusals > 1 else None  # a single unexplained refusal may be chance

    def _after_a_cut(self, answer: Answer, limit: int | None, affordable: int | None) -> Answer:
        """Return the answer for a reply that ran out of tokens, as a budget failure if --max-cost set the limit.

        Otherwise give the next reply more room, unless the user set the limit.
        """
        if limit and limit == affordable and answer.usage.output_tokens >= limit:
            return Answer(answer.text, answer.usage, OVER_THE_CAP)
        if not self._options.max_tokens:
            self._wanted_tokens = max(USUAL_REPLY_TOKENS, 4 * (limit or answer.usage.output_tokens))
        return answer

    def _read(self, body: dict[str, Any], messages: list[Message], limit: int | None) -> Answer:
        if body.get("error"):  # some gateways send errors with status 200
            return Answer(failure=classify(str(body["error"]), login=LOGIN))
        choice = body["choices"][0]
        text = choice["message"].get("content") or ""
        if not isinstance(text, str):
            text = "".join(part.get("text", "") for part in text)
        usage = priced(_usage(body.get("usage") or _guess_usage(messages, choice["message"])), self._options)
        reason = str(choice.get("finish_reason") or "").lower()
        is_at_the_limit = limit and body.get("usage") and usage.output_tokens >= limit
        if OUT_OF_TOKENS.search(reason) or (not reason and is_at_the_limit and not ENDS_WITH_THE_IDEA.search(text)):
            return Answer(text, usage, is_cut=True)
        if choice["message"].get("tool_calls"):
            calls = [_checked_call(call, number) for number, call in enumerate(choice["message"]["tool_calls"])]
            fields = {name: value for name, value in choice["message"].items() if value is not None}
            return Answer(text, usage, message=fields | {"role": "assistant", "content": text, "tool_calls": calls})
        if reason in FINISHED or ENDS_WITH_THE_IDEA.search(text):
            return Answer(text, usage)
        return Answer(
            text, usage, Failure(kind="transient", message=f"its reply broke off, with the reason `{reason}`")
        )


def _checked_call(call: dict[str, Any], number: int) -> dict[str, Any]:
    """Return a tool call in the standard form. Some hosts omit the id, or send the arguments as an object."""
    arguments = call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    function = {"name": str(call["function"]["name"]), "arguments": arguments}
    return call | {"id": call.get("id") or f"call_{number}", "type": "function", "function": function}


def _usage(tokens: dict[str, Any]) -> Usage:
    prompt = tokens.get("prompt_tokens") or 0
    cached = (tokens.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    completion = tokens.get("completion_tokens") or 0
    reasoning = (tokens.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # Reasoning is billed as output. Most hosts count it in the completion, and some only in the total.
    if reasoning > completion:
        completion += reasoning
    cost = tokens.get("cost")
    return Usage(
        input_tokens=prompt - cached,
        cached_tokens=cached,
        output_tokens=max(completion, (tokens.get("total_tokens") or 0) - prompt),
        cost=cost if isinstance(cost, int | float) else None,
    )


def _guess_usage(messages: list[Message], reply: dict[str, Any]) -> dict[str, int]:
    """Estimate the tokens used, so that the cost cap holds even if the server reports no usage."""
    written = [
        {"content": str(reply.get(name) or "")} for name in ("content", "reasoning_content", "reasoning", "tool_calls")
    ]
    return {"prompt_tokens": most_tokens(messages), "completion_tokens": most_tokens(written)}


def most_tokens(messages: list[Message]) -> int:
    """Return a high estimate of the tokens in the messages.

    Prose and code take three to four bytes per token, and columns of figures about two.
    """
    return size_in_bytes(messages) // 2


def size_in_bytes(messages: list[Message]) -> int:
    texts = [f"{message['content']}{message.get('tool_calls', '')}" for message in messages]
    return sum(len(text.encode(errors="replace")) for text in texts)

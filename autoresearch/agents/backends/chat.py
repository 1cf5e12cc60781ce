"""One turn with a chat endpoint. The model may call tools, and then writes its edit in its reply, which we apply."""

import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from autoresearch.agents.agent import MOST_STEPS, Reply, TurnInput, total
from autoresearch.agents.backends.endpoint import Answer, Extras, Message
from autoresearch.agents.backends.markup import EditError, without_thoughts
from autoresearch.agents.backends.search_replace import LONGEST_REPLY, apply_edits
from autoresearch.agents.reply import read_idea
from autoresearch.history.turns import AUTHOR
from autoresearch.history.values import Failure
from autoresearch.process.secrets import unmask
from autoresearch.text import decode_exactly, encode_like

MOST_ASKS = 3
CUT_SHORT = "Your reply was cut short at its limit of tokens, which your thinking counts towards. Be briefer."
FORMAT = """
# Format

Write the edit in your reply, as one or more blocks like this one. SEARCH must copy whole lines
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
EDIT = {
    "name": "edit",
    "description": "Apply an edit now, so that the other tools see it. It stays, so do not repeat it in your reply.",
    "parameters": {
        "type": "object",
        "properties": {"blocks": {"type": "string", "description": "The edit, in the same format as in a reply."}},
        "required": ["blocks"],
    },
}


class Chat:
    """One turn's exchange with a chat model. The model is asked again if its edit does not apply."""

    def __init__(
        self, turn_input: TurnInput, ask: Callable[[list[Message], float | None, Extras], Awaitable[Answer]]
    ) -> None:
        self._input = turn_input
        self._ask = ask
        self._names = list(turn_input.files)
        self._first_files = self._files()
        self._form = ""
        if self._names or not turn_input.role:
            self._form = FORMAT.format(example=next(iter(self._names), "file.txt"))
        earlier = turn_input.conversation.messages if turn_input.conversation else []
        self._messages = [*earlier, {"role": "user", "content": turn_input.prompt + self._form}]
        self._answers: list[Answer] = []

    async def run(self) -> Reply:
        for _ in range(MOST_ASKS):
            answer = await self._reply()
            text = without_thoughts(answer.text[: LONGEST_REPLY + 1])
            self._messages.append({"role": "assistant", "content": text.strip() or "(nothing)"})
            failure = answer.failure
            problem = None if failure else self._take_edit(answer, text)
            if not problem:
                break
            self._input.log.add(f"--- the runner\n{problem}")
            self._messages.append({"role": "user", "content": f"{problem}\n\n{self._request()}"})
            failure = Failure(kind="empty", message=f"its edit did not apply ({problem.splitlines()[0]})")
        if all(answer.is_cut for answer in self._answers):
            message = (
                f"{MOST_ASKS} replies in a row were cut off, the last after {answer.usage.output_tokens:,} tokens. "
                "Raise `max_tokens` under `agent` or the server's context, or choose a model that thinks less"
            )
            failure = Failure(kind="fatal", message=message)
        if self._input.conversation:
            self._input.conversation.messages = self._messages
        return Reply(text, total([answer.usage for answer in self._answers]), failure)

    async def _reply(self) -> Answer:
        """Ask the model and serve its tool calls, until it gives an answer that calls no tool. Return that answer."""
        while len(self._answers) < MOST_STEPS:
            allowance = self._input.allowance
            if allowance is not None:
                allowance -= total([answer.usage for answer in self._answers]).cost or 0
            answer = await self._ask(self._messages, allowance, self._extras)
            self._answers.append(answer)
            self._input.log.add(f"--- the model\n{answer.text}")
            if not answer.calls:
                return answer
            self._messages.append(answer.message)
            for call in answer.calls:
                text = await self._call(call["function"]["name"], call["function"]["arguments"])
                self._messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        return Answer(failure=Failure(kind="broken", message=f"it took more than {MOST_STEPS} steps"))

    @property
    def _extras(self) -> Extras:
        extras: Extras = {}
        if self._input.tools:
            functions = [*self._input.tools.functions, EDIT] if self._form else self._input.tools.functions
            extras["tools"] = [{"type": "function", "function": function} for function in functions]
        if self._input.may_search:
            extras["web_search_options"] = {}
        if self._input.temperature is not None:
            extras["temperature"] = self._input.temperature
        return extras

    async def _call(self, name: str, written: str) -> str:
        if not self._input.tools:
            return "You have no tools. Reply in words."
        try:
            arguments = dict(json.loads(written, strict=False))
        except (ValueError, TypeError, RecursionError):
            return "The arguments are not a JSON object."
        if name != EDIT["name"]:
            return (await self._input.tools.call(name, arguments)).text
        return self._apply(str(arguments.get("blocks", ""))) or "The edit is made."

    def _take_edit(self, answer: Answer, text: str) -> str | None:
        """Apply the reply's edit, if one is expected. Return the problem to tell the model of, or None."""
        if answer.is_cut:
            return CUT_SHORT
        needs_none = self._input.role not in (None, AUTHOR) or self._has_edited
        if not self._form or (needs_none and "<<<<<<<" not in text):
            return None
        problem = self._apply(answer.text)
        is_only_a_sweep = read_idea(text).sweep and "<<<<<<<" not in text
        return None if is_only_a_sweep else problem

    def _request(self) -> str:
        if not self._form:
            return "Nothing was changed. Reply again."
        if self._has_edited:
            return "What you changed through tools stands. Send only what is still missing, and the line of JSON."
        return "Nothing was changed. Send the whole edit again, and end with the line of JSON."

    @property
    def _has_edited(self) -> bool:
        return self._files() != self._first_files

    def _files(self) -> dict[str, str]:
        """Return the text of each editable file.

        The texts are written back, so bytes that are not UTF-8 must survive decoding.
        """
        folder = self._input.folder
        names = [name for name in self._names if _is_inside(folder, name) and (folder / name).is_file()]
        return {name: decode_exactly((folder / name).read_bytes()) for name in names}

    def _apply(self, reply: str) -> str | None:
        """Apply the edits in a reply to the files. Return the reason if they cannot be applied, and otherwise None."""
        try:
            files = self._files()
            texts = apply_edits(unmask(reply, "\n".join([*files, *files.values()])), files)
            _write(self._input.folder, texts)
        except EditError as error:
            return str(error)
        self._names += [name for name in texts if name not in self._names]
        return None


def _is_inside(folder: Path, name: str) -> bool:
    """Return whether a path stays inside the folder once links are resolved.

    The runner is not confined, so it has to check this itself.
    """
    return Path(os.path.realpath(folder / name)).is_relative_to(folder)


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name in texts:
        if not _is_inside(folder, name) or (folder / name).is_dir():
            raise EditError(f"{name} is not a file that you may edit.")
    for name, text in texts.items():
        try:
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_like(text, path.read_bytes() if path.exists() else b""))
        except (FileExistsError, NotADirectoryError, UnicodeError) as error:
            raise EditError(f"{name} cannot be written: {error}") from error

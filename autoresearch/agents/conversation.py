"""An agent's conversations, which go on over several turns. They end with the runner; the notebook does not."""

import itertools
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from autoresearch.history.values import Usage

# Of fresh input and output. Where the provider caches, that is about the length of the conversation. Where it does not,
# the sum grows faster, and so ends the conversation sooner, as it should.
MOST_TOKENS = 60_000


@dataclass(eq=False)
class Conversation:
    """The back end fills in one of `session_id` and `messages`."""

    slot: int  # no other of this agent's has it meanwhile
    brief: Hashable  # what its first prompt rested on
    most_turns: int
    turns: int = 0  # that it has had
    usage: Usage = field(default_factory=Usage)
    verdicts: int = 0  # that it has been told of
    session_id: str | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)
    is_intact: bool = False  # its latest turn ended with a reply

    def count(self, usage: Usage) -> None:
        """A turn that the agent saw through, with the usage of all turns so far."""
        self.turns += 1
        self.usage = usage
        self.is_intact = True

    @property
    def can_go_on(self) -> bool:
        is_short = self.turns < self.most_turns and self.usage.input_tokens + self.usage.output_tokens < MOST_TOKENS
        return self.is_intact and is_short and bool(self.session_id or self.messages)


@dataclass
class Conversations:
    """Turns that are at work together each have their own."""

    _resting: list[Conversation] = field(default_factory=list)
    _busy: set[int] = field(default_factory=set)  # slots
    _losses: int = 0

    @contextmanager
    def take(self, brief: Hashable, most_turns: int) -> Iterator[Conversation]:
        self._resting = [conversation for conversation in self._resting if conversation.brief == brief]
        if self._resting:
            conversation = self._resting.pop()
        else:
            slot = next(slot for slot in itertools.count() if slot not in self._busy)
            conversation = Conversation(slot, brief, max(1, most_turns >> self._losses))
        conversation.is_intact = False
        self._busy.add(conversation.slot)
        try:
            yield conversation
        finally:
            self._busy.remove(conversation.slot)
            if conversation.can_go_on:
                self._resting.append(conversation)

    def end_all(self) -> None:
        self._resting.clear()

    def note_a_loss(self) -> None:
        """The model's context may be too small, or the back end unable to resume, so the next ones are half as long."""
        self._losses += 1

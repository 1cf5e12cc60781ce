"""An agent's conversations, which go on over several turns. They end with the runner; the notebook does not."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from autoresearch.history.values import Usage

# Of fresh input and output. Where the provider caches, that is about the length of the conversation. Where it does not,
# the sum grows faster, and so ends the conversation sooner, as it should.
MOST_TOKENS = 60_000


@dataclass(eq=False)
class Conversation:
    """A back end that can resume fills in one of `session_id` and `messages`. For others it only counts turns."""

    slot: int  # no other of this agent's has it meanwhile
    speaker: Hashable  # a role, or an island
    brief: Hashable  # what its first prompt rested on
    most_turns: int
    predecessor: "Conversation | None" = None  # that has just come to its end, and can still hand over
    turns: int = 0  # that it has had
    usage: Usage = field(default_factory=Usage)
    verdicts: int = 0  # that it has been told of
    notes: set[str] = field(default_factory=set)  # likewise
    session_id: str | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)
    is_intact: bool = False  # its latest turn ended with a reply

    def count(self, usage: Usage) -> None:
        """A turn that the agent saw through, with the usage of all turns so far."""
        self.turns += 1
        self.usage = usage
        self.is_intact = True

    @property
    def is_remembered(self) -> bool:
        return bool(self.session_id or self.messages)

    @property
    def is_spent(self) -> bool:
        return self.turns >= self.most_turns or self.usage.input_tokens + self.usage.output_tokens >= MOST_TOKENS

    def catch_up(self, verdicts: int) -> int | None:
        """Returns how many it knew of, or None if it needs the full prompt."""
        known = self.verdicts if self.is_remembered else None
        self.verdicts = verdicts
        return known

    def unheard(self, notes: Sequence[str]) -> list[str]:
        new = [note for note in notes if note not in self.notes or not self.is_remembered]
        self.notes.update(new)
        return new


@dataclass
class Conversations:
    """Each role and each island has its own, and so has each of the turns that are at work together."""

    _resting: list[Conversation] = field(default_factory=list)
    _busy: set[int] = field(default_factory=set)  # slots
    _losses: int = 0

    @contextmanager
    def take(self, speaker: Hashable, brief: Hashable, most_turns: int) -> Iterator[Conversation]:
        self._resting = [other for other in self._resting if other.speaker != speaker or other.brief == brief]
        most_turns = max(1, most_turns >> self._losses)
        conversation = next((other for other in reversed(self._resting) if other.speaker == speaker), None)
        if conversation:
            self._resting.remove(conversation)
        else:
            taken = self._busy | {other.slot for other in self._resting}
            slot = next(slot for slot in itertools.count() if slot not in taken)
            conversation = Conversation(slot, speaker, brief, most_turns)
        if conversation.is_spent:
            conversation = Conversation(conversation.slot, speaker, brief, most_turns, predecessor=conversation)
        conversation.is_intact = False
        self._busy.add(conversation.slot)
        try:
            yield conversation
        finally:
            self._busy.remove(conversation.slot)
            conversation.predecessor = None
            if conversation.is_intact:
                self._resting.append(conversation)

    def end_all(self) -> None:
        self._resting.clear()

    def note_a_loss(self) -> None:
        """The model's context may be too small, or the back end unable to resume, so the next ones are half as long."""
        self._losses += 1

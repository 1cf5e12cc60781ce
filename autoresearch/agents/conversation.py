"""An agent's conversations, which go on over several turns.

Unlike the notebook, they are lost when the runner exits.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from autoresearch.history.values import Usage

# A conversation ends after this many uncached input and output tokens. If the provider caches, that is about its
# length. If not, the sum grows faster, and so ends the conversation sooner, as it should.
MOST_TOKENS = 60_000


@dataclass(eq=False)
class Conversation:
    """One conversation with an agent.

    A back end that can resume fills in either `session_id` or `messages`. For other back ends, this only counts turns.
    """

    slot: int  # unique among this agent's open conversations
    speaker: Hashable  # a role, or an island
    brief: Hashable  # what its first prompt was based on; if that changes, the conversation is dropped
    most_turns: int
    predecessor: "Conversation | None" = None  # the one that this replaces, which can still hand over
    turns: int = 0  # taken so far
    usage: Usage = field(default_factory=Usage)
    verdicts: int = 0  # how many verdicts the agent has been told of
    notes: set[str] = field(default_factory=set)  # the notes that the agent has been shown
    session_id: str | None = None
    messages: list[dict[str, Any]] = field(default_factory=list)
    is_intact: bool = False  # its latest turn ended with a reply

    def count(self, usage: Usage) -> None:
        """Record a turn that the agent completed. `usage` is the total of all turns so far."""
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
        """Record that the agent now knows of this many verdicts.

        Return how many it knew of before, or None if it remembers nothing and needs the full prompt.
        """
        known = self.verdicts if self.is_remembered else None
        self.verdicts = verdicts
        return known

    def unheard(self, notes: Sequence[str]) -> list[str]:
        new = [note for note in notes if note not in self.notes or not self.is_remembered]
        self.notes.update(new)
        return new


@dataclass
class Conversations:
    """All of one agent's conversations. Each role and each island has its own, and concurrent turns never share one."""

    _resting: list[Conversation] = field(default_factory=list)
    _busy: set[int] = field(default_factory=set)  # the slots in use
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
        """Halve the length of later conversations, because one could not be resumed.

        The model's context may be too small, or the back end unable to resume.
        """
        self._losses += 1

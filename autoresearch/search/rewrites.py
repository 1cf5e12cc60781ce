"""The policies that a strategist role writes during a session. Each is scored by the progress made under it."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from autoresearch.history.fold import History
from autoresearch.search.policies import Policy, read_policy

MOST_LISTED = 8


@dataclass(frozen=True)
class Rewrites:
    """The system's own policy, and the notes that rewrite it."""

    history: History
    first: Policy
    notes: Sequence[str]

    @property
    def current(self) -> Policy:
        return self._after(len(self.notes))

    def scores(self) -> list[tuple[Policy, float]]:
        """Return the best policies with their mean gain per experiment, best first. Ties go to the later policy."""
        gains = defaultdict(list)
        for experiment in self.history.in_view.values():
            if experiment.verdict and experiment.assignment.policy:
                gains[experiment.assignment.rewrite or 0].append(experiment.gain if experiment.is_kept else 0.0)
        ranked = sorted(gains, key=lambda count: (fmean(gains[count]), count), reverse=True)
        return [(self._after(count), fmean(gains[count])) for count in ranked[:MOST_LISTED]]

    def completed(self, reply: str) -> str:
        """Return the reply with the full settings of the policy that it asks for appended.

        A reply gives changes to the best policy so far. A different policy may be the best later, so the note has to
        store the result.
        """
        best = next((policy for policy, _ in self.scores()), self.current)
        policy = _read(reply, best)
        return f"{reply}\n\n{json.dumps(_settings(policy))}" if policy else reply

    def _after(self, count: int) -> Policy:
        """Return the latest valid policy in the first `count` notes, or else the system's own."""
        policies = (_read(note, self.first) for note in reversed(self.notes[:count]))
        return next(filter(None, policies), self.first)


def _read(note: str, base: Policy) -> Policy | None:
    for text in reversed(re.findall(r"\{[^{}]*\}", note)):
        with suppress(ValueError, RecursionError):
            settings = json.loads(text)
            if settings.get("name", base.name) == base.name:
                return type(base).model_validate(base.model_dump() | {k: v for k, v in settings.items() if k != "name"})
            policy: Policy = read_policy(settings, may_import=False)
            return policy
    return None


def _settings(policy: Policy) -> dict[str, object]:
    return {"name": policy.name} | policy.model_dump()

"""A policy chooses where the next turn starts from. The agent chooses the idea.

A policy keeps no state: it works everything out from the history, so it resumes for free. Each subclass of `Policy`
in this folder is known to program.md by its name in lower case, and any other as `package.module:Class`.
Its fields are its settings.
"""

import importlib
import pkgutil
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment
from autoresearch.search.setting import Setting, nearest

CODE_GATES = ("syntax", "build", "check")


@dataclass(frozen=True)
class Situation:
    """What a policy knows when it chooses."""

    history: History
    phase: str | None
    root: Experiment  # the baseline, or the best when this phase began
    tried: list[Experiment]  # the experiments of this phase that are still in view, with a verdict or without
    under_way: list[Assignment]  # the assignments of this phase that are not yet experiments
    can_repair: bool
    chance: random.Random
    progress: float = 0.0  # the share of the session that is used or spoken for

    @cached_property
    def assigned(self) -> list[Assignment]:
        return [experiment.assignment for experiment in self.tried] + self.under_way

    def repairable(self, experiment: Experiment, depth: int, repair_check: bool = False) -> bool:
        """Return whether the experiment failed in a repairable way, and has had fewer than `depth` repairs."""
        verdict = experiment.verdict
        if not verdict or not self.can_repair or experiment.holds_undone:
            return False
        is_the_users_edit = experiment.wish and experiment.wish.tree
        if is_the_users_edit or experiment.number in self.history.taken_up:
            return False
        if experiment.assignment.sweeps is not None:  # a sweep's point fails because of its values, not its code
            return False
        is_refused = repair_check and verdict.gate in CODE_GATES
        broke_in_the_rebase = experiment.was_carried and verdict.gate in (*CODE_GATES, "screen")
        while depth and experiment.assignment.repairs is not None:
            depth -= 1
            experiment = self.history.experiments[experiment.assignment.repairs]
        return depth > 0 and (verdict.status == "crash" or is_refused or broke_in_the_rebase)


def repair(experiment: Experiment) -> Assignment:
    """Return the assignment to repair a failed experiment, under the same constraints as that experiment."""
    update = {"parent": experiment.parent, "operator": "debug", "repairs": experiment.number, "builds_on": None}
    return experiment.assignment.model_copy(update=update)


def height(experiment: Experiment) -> float:
    return experiment.height or 0.0


class Policy(Setting):
    """A way to choose each turn's parent and operator."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def assign(self, situation: Situation) -> Assignment:
        raise NotImplementedError


def policies() -> dict[str, type[Policy]]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return {
        policy.__name__.lower(): policy for policy in _descendants(Policy) if policy.__module__.startswith(__name__)
    }


def _descendants(base: type[Policy]) -> list[type[Policy]]:
    return [policy for child in base.__subclasses__() for policy in [child, *_descendants(child)]]


def _imported(name: str) -> type[Policy]:
    module, _, attribute = name.partition(":")
    try:
        found = getattr(importlib.import_module(module), attribute)
    except Exception as error:  # the user's module may raise anything
        raise ValueError(
            f"the policy {name!r} cannot be imported ({type(error).__name__}: {error}). "
            "Install its package beside autoresearch, or put its folder on PYTHONPATH."
        ) from error
    if not isinstance(found, type) or not issubclass(found, Policy):
        raise ValueError(f"{name} is not a subclass of autoresearch.Policy.")
    return found


def read_policy(value: Any, may_import: bool = True) -> Any:
    """Read a name, or a mapping with `name` and that policy's settings. Only the user may name a module to import."""
    if isinstance(value, Policy):
        return value
    settings = dict(value) if isinstance(value, dict) else {"name": value}
    name = str(settings.pop("name", "greedy"))
    if ":" in name and may_import:
        return _imported(name).model_validate(settings)
    name = name.lower()
    if name not in policies():
        raise ValueError(f"there is no policy {name!r}. {nearest(name, policies())}")
    return policies()[name].model_validate(settings)

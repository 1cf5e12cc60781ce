"""Decide whether other work beside a run could change its score."""

from autoresearch.history.fold import History
from autoresearch.history.values import INSTRUCTIONS
from autoresearch.scores.quantity import is_a_time

SPARE_CORES = 0.75


def would_disturb_a_run(history: History, cores: float) -> bool:
    """Return whether an objective is a time or the runs leave no core free. Assume so until a run has shown it."""
    runs = [run for run in history.best.runs if run.cores is not None and not run.fault]
    if not runs:
        return True
    units = history.units | {history.task.metric: history.unit_of_the_figures}
    if any(is_a_time(name, units.get(name, "")) for name in history.task.objectives if name != INSTRUCTIONS):
        return True
    return not leaves_a_core(history.launch.workers * max(run.cores or 0.0 for run in runs), cores)


def leaves_a_core(used_cores: float, cores: float) -> bool:
    return cores - used_cores >= SPARE_CORES

"""The facts that help an agent pick ideas that can matter: the hardware, the noise, and which edits gained."""

from dataclasses import dataclass, replace

from autoresearch.history.experiment import Experiment
from autoresearch.history.fold import HORIZON, History
from autoresearch.judge.estimator import estimator_for
from autoresearch.judge.judge import Judge
from autoresearch.judge.rules import CHEAP_RUN

FEW_LINES = 10
SIZES = (
    "changes of constants alone",
    f"changes of code that add or remove under {FEW_LINES} lines",
    "larger changes of code",
)


@dataclass(frozen=True)
class Tally:
    """The results of the recent experiments whose edits are of one size."""

    size: str
    tried: int
    gains: list[float]  # one for each kept experiment


@dataclass(frozen=True)
class Briefing:
    """The figures for the prompt's briefing, all of them measured in this session."""

    hardware: str
    setting: str  # as `setup` printed it
    run_seconds: float
    timeout: float | None
    noise: float | None  # between runs that share their seed; None until there are repeats
    smallest_gain: float
    tallies: list[Tally]

    @classmethod
    def of(cls, history: History, judge: Judge, timeout: float | None) -> "Briefing":
        noise = estimator_for(history).noise
        by_size: dict[str, list[Experiment]] = {size: [] for size in SIZES}
        for experiment in history.judged[-HORIZON:]:
            if experiment.proposal and experiment.runs and not experiment.proposal.takes_back:
                edit = experiment.proposal.edit
                by_size[SIZES[edit.has_code + (edit.has_code and abs(edit.lines) >= FEW_LINES)]].append(experiment)
        return cls(
            hardware=history.launch.hardware,
            setting=history.launch.nodes_setup_line or history.launch.setup_line,
            run_seconds=history.run_seconds,
            timeout=timeout,
            noise=noise.deviation if noise.freedom else None,
            smallest_gain=replace(judge, repeats_are_free=history.run_seconds <= CHEAP_RUN).smallest_gain(history),
            tallies=[
                Tally(size, len(tried), [experiment.gain for experiment in tried if experiment.is_kept])
                for size, tried in by_size.items()
                if tried
            ],
        )

"""The real judge and scheduler over simulated nights of 100 runs, on each machine of tests/worlds.py.

The device is the bottleneck, so each repeat costs an idea. The judge has to estimate the noise, as it does at night.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

from kit import MACHINES, BarrenNight, NoisyNight

from autoresearch.judge import near_misses
from autoresearch.judge.claim import claim_of, should_be_withdrawn
from autoresearch.process.priority import usable_cores

COLUMNS = ["runs", "of upstream's", "of its steady", "empty keeps", "ends worse", "covered", "width", "drift told"]
NOISE = 0.0003


@dataclass(frozen=True)
class Outcome:
    """What one night came to."""

    gain: float  # of the code that the user is left on
    gain_of_the_best: float
    keeps: int
    empty_keeps: int  # also those that were rolled back
    is_covered: bool | None
    width: float | None
    is_claimed: bool
    told_of_drift: bool
    runs: int


@dataclass(frozen=True)
class Figures:
    """Of one rule on one machine."""

    gain: float
    empty: float
    worse: float  # by more than the noise
    best_is_worse: float  # before the closing check
    claimed: float
    covered: float
    width: float
    told: float
    runs: float
    gains: list[float]  # by night


def live(kind: type[NoisyNight], machine: str, rigor: str, stacks: bool, seed: int) -> Outcome:
    with patch.object(near_misses, "SMALLEST_SHARE", near_misses.SMALLEST_SHARE if stacks else 1):
        night = kind(MACHINES[machine], rigor, seed).live()
    history = night.history
    effects = [night.effect_of(keep) for keep in history.kept if keep.assignment.operator != "rollback"]
    claim = claim_of(history)
    checked = claim.checked
    is_kept = rigor == "fast" or not should_be_withdrawn(history)  # upstream has no closing check
    return Outcome(
        gain=night.true_gain if is_kept else 0.0,
        gain_of_the_best=night.true_gain,
        keeps=len(effects),
        empty_keeps=sum(effect >= 0 for effect in effects),
        is_covered=checked.low - 1e-9 <= night.true_gain / night.unit <= checked.high + 1e-9 if checked else None,
        width=(checked.high - checked.low) * night.unit if checked else None,
        is_claimed=claim.is_a_gain,
        told_of_drift=bool(history.drifts),
        runs=history.position,
    )


def measure(pool: ProcessPoolExecutor, night: Callable[[int], Outcome], nights: int) -> Figures:
    outcomes = list(pool.map(night, range(nights), chunksize=10))
    return Figures(
        gain=statistics.fmean(night.gain for night in outcomes),
        empty=sum(night.empty_keeps for night in outcomes) / sum(night.keeps for night in outcomes),
        worse=statistics.fmean(night.gain < -NOISE for night in outcomes),
        best_is_worse=statistics.fmean(night.gain_of_the_best < -NOISE for night in outcomes),
        claimed=statistics.fmean(night.is_claimed for night in outcomes),
        covered=statistics.fmean(night.is_covered for night in outcomes if night.is_covered is not None),
        width=statistics.median(night.width for night in outcomes if night.width is not None),
        told=statistics.fmean(night.told_of_drift for night in outcomes),
        runs=statistics.fmean(night.runs for night in outcomes),
        gains=[night.gain for night in outcomes],
    )


def worth_of_stacks(stacked: Figures, plain: Figures) -> str:
    """Both met the same ideas, so the nights are compared in pairs."""
    shares = [(one - other) / plain.gain for one, other in zip(stacked.gains, plain.gains, strict=True)]
    error = statistics.stdev(shares) / math.sqrt(len(shares))
    gain = f"{statistics.fmean(shares):+.1%} ± {error:.1%} of gain"
    return f"Stacks give `balanced` {gain}, and {stacked.empty:.1%} empty keeps against {plain.empty:.1%}."


def misses(figures: dict[tuple[str, str], Figures]) -> list[str]:
    steady = figures["steady", "balanced"]
    targets = {
        "steady: 88% of upstream's gain": steady.gain >= 0.88 * figures["steady", "fast"].gain,
        "steady: at most 15% empty keeps": steady.empty <= 0.15,
    }
    for (machine, rigor), row in figures.items():
        if rigor == "balanced":
            targets[f"{machine}: 80% of the steady gain"] = row.gain >= 0.8 * steady.gain
            targets[f"{machine}: ends worse in under 1%"] = row.worse < 0.01
        if rigor == "strict" and machine == "steady":
            targets["strict: at most 5% empty keeps"] = row.empty <= 0.05
        targets[f"{machine}, {rigor}: the interval covers 93%"] = row.covered >= 0.93
    return [target for target, is_met in targets.items() if not is_met]


def print_row(machine: str, rigor: str, cells: list[str]) -> None:
    print(f"{machine:<20}{rigor:<9}", *(f"{cell:>13}" for cell in cells), flush=True)


def with_good_ideas(pool: ProcessPoolExecutor, options: argparse.Namespace) -> list[str]:
    figures = {}
    print_row("machine", "rule", COLUMNS)
    for machine in dict.fromkeys(["steady", *options.machines]):
        for rigor in ["fast", "balanced", "strict"][: 2 + options.strict]:
            row = measure(pool, partial(live, NoisyNight, machine, rigor, True), options.nights)
            figures[machine, rigor] = row
            gains = [row.gain / figures[machine, "fast"].gain, row.gain / figures["steady", rigor].gain]
            shares = [f"{share:.1%}" for share in [*gains, row.empty, row.worse, row.covered]]
            print_row(machine, rigor, [f"{row.runs:.1f}", *shares, f"{row.width:.4f}", f"{row.told:.1%}"])
        if options.stacks:
            plain = measure(pool, partial(live, NoisyNight, machine, "balanced", False), options.nights)
            print(worth_of_stacks(figures[machine, "balanced"], plain), flush=True)
    return misses(figures)


def with_no_good_idea(pool: ProcessPoolExecutor, options: argparse.Namespace) -> list[str]:
    missed = []
    print_row("machine", "rule", ["best is worse", "ends worse", "gain claimed", "covered"])
    for machine in options.machines:
        row = measure(pool, partial(live, BarrenNight, machine, "balanced", True), options.nights)
        shares = [row.best_is_worse, row.worse, row.claimed, row.covered]
        print_row(machine, "balanced", [f"{share:.1%}" for share in shares])
        missed += [f"{machine}: ends worse in at most 5%"] * (row.worse > 0.05)
        missed += [f"{machine}: the interval covers 93%"] * (row.covered < 0.93)
    return missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=1000)
    parser.add_argument("--machines", nargs="*", choices=MACHINES, default=list(MACHINES), help="besides steady")
    parser.add_argument("--strict", action="store_true", help="`strict` as well")
    parser.add_argument("--stacks", action="store_true", help="compare `balanced` with and without its stacks")
    parser.add_argument("--barren", action="store_true", help="nights of 40 experiments with no good idea")
    options = parser.parse_args()
    with ProcessPoolExecutor(math.ceil(usable_cores())) as pool:
        missed = (with_no_good_idea if options.barren else with_good_ideas)(pool, options)
    if missed:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()

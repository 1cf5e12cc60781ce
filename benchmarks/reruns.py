"""What each of the judge's reasons for a rerun is worth: the same simulated nights, with it and without it."""

import argparse
import math
import statistics
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from kit import MACHINES, BarrenNight, NoisyNight

from autoresearch.judge import reruns

USUAL_GAIN = 0.018  # of a night on the steady machine; the figures are shares of this
TRIGGERS = [
    "_is_from_before_a_resume",
    "_may_have_moved",
    "_is_startling",
    "_has_like_losses",
    "outlier",
    "_next_seed_of_the_baseline",
    "_audit",
]


def live(kind: type[NoisyNight], machine: str, seed: int) -> tuple[float, set[str]]:
    """Returns the night's true gain less the luck of its ideas, and the triggers that fired in it."""
    fired: set[str] = set()

    def watched(name: str, trigger: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            if answer := trigger(*arguments, **keywords):
                fired.add(name)
            return answer

        return call

    with ExitStack() as stack:
        for name in TRIGGERS:
            stack.enter_context(patch.object(reruns, name, watched(name, getattr(reruns, name))))
        night = kind(MACHINES[machine], "balanced", seed).live()
    return night.true_gain - night.luck_of_the_ideas, fired


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--machines", nargs="*", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--barren", action="store_true", help="nights with no good idea")
    options = parser.parse_args()
    kind = BarrenNight if options.barren else NoisyNight
    for machine in options.machines:
        nights = [live(kind, machine, seed) for seed in range(options.nights)]
        print(machine)
        for name in TRIGGERS:
            seeds = [seed for seed, (_, fired) in enumerate(nights) if name in fired]
            with patch.object(reruns, name, lambda *_, **__: None):
                worth = [(nights[seed][0] - live(kind, machine, seed)[0]) / USUAL_GAIN for seed in seeds]
            worth += [0.0] * (len(nights) - len(seeds))
            if seeds:
                added = f"{statistics.fmean(worth):+.2%} ± {statistics.stdev(worth) / math.sqrt(len(worth)):.2%}"
                print(f"  {name:<28} fires in {len(seeds) / len(nights):4.0%} of nights, and adds {added}", flush=True)


if __name__ == "__main__":
    main()

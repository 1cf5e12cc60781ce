"""The long mode of the fault suite: 1,000 kills, with every invariant checked after each.

Each session has a build, a notebook, trials, shell commands and sweeps.
In each mode it kills at every step until a whole session shows no new one, and then at random moments.
With `--late KIND`, that kind of event is written after its step, and the suite must fail.
"""

import argparse
import random
import shutil
import time
from typing import Any

from kit import throwaway
from nights import MODES, Killer, Night

LONGEST_LIFE = 2.0  # seconds


def live(mode: str, killer: Any, late: str | None) -> int:
    """Returns how many sessions it took. One that passes with no kill is the last."""
    sessions, before = 0, -1
    while killer.kills < killer.most and (killer.kills > before or killer.longest_life):
        sessions, before = sessions + 1, killer.kills
        with throwaway() as space:
            try:
                Night(space, mode, killer.chance.randrange(7)).live(killer, late)
            except AssertionError:
                print("The session is kept in", shutil.copytree(space.base, f"{space.base}-failed", symlinks=True))
                raise
            finally:
                space.end_runners()
    return sessions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--late", choices=["turn_began", "run_began", "judged"])
    options = parser.parse_args()
    chance, total, began = random.Random(options.seed), 0, time.monotonic()
    for number, mode in enumerate(MODES):
        share = (options.kills - total) // (len(MODES) - number)
        at_steps = Killer(chance, most=share * 3 // 4)
        sessions = live(mode, at_steps, options.late)
        at_random = Killer(chance, most=share - at_steps.kills, longest_life=LONGEST_LIFE)
        sessions += live(mode, at_random, options.late)
        total += at_steps.kills + at_random.kills
        reach = "no new step was left" if at_steps.kills < at_steps.most else "new steps were left"
        print(
            f"{mode}: {at_steps.kills} kills at steps ({reach}), {at_random.kills} at random, in {sessions} sessions",
            flush=True,
        )
    print(f"{total:,} kills in {time.monotonic() - began:.0f} s, and every invariant held.")


if __name__ == "__main__":
    main()

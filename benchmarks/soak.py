"""A session of 5,000 toy experiments: what the runner holds on the way, and what a resume and a report then take.

Usage: python benchmarks/soak.py [EXPERIMENTS]
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil
from kit import CLI, Space, throwaway

# One edit in 50 is a gain, and one in 97 crashes.
AGENT = """t=$AUTORESEARCH_TURN; loss=$((t % 50 ? 900000 + t : 800000 - t))
echo "LOSS=$loss; test $((t % 97)) != 0 || exit 1" > params.sh; echo "try $loss" """
# From a tenth of the session to its end.
MOST_RATIO = 12  # of the time for a resume or a report
MOST_HANDLES_RATIO = 1.1
MOST_KILOBYTES_EACH = 30  # that an experiment adds to the memory


@dataclass(frozen=True)
class Sample:
    experiments: int
    megabytes: float
    handles: int
    threads: int
    copies: int
    processor_seconds: float


def experiments_done(space: Space) -> int:
    log = space.root / "results.tsv"
    return int(log.read_bytes().count(b"\n")) - 2 if log.exists() else 0


def soak(space: Space, experiments: int) -> list[Sample]:
    """Ends with a kill, so that there is a session to resume."""
    space.write("params.sh", "LOSS=800000\n")
    space.write("program.md", "---\n---\nMake the loss small.\n")
    space.configure(edit=["params.sh"], run=". ./params.sh; echo loss: $LOSS", metric="loss", direction="minimize")
    space.commit()
    runner, samples = space.start("run", "--agent-command", AGENT), []
    process = psutil.Process(runner.pid)
    while (done := experiments_done(space)) < experiments:
        assert runner.poll() is None, space.runner_output[-2000:]
        copies, megabytes = len(list(space.base.glob("cache/scratch/*/*"))), process.memory_info().rss / 2**20
        seconds = sum(process.cpu_times()[:4])
        samples.append(Sample(done, megabytes, process.num_fds(), process.num_threads(), copies, seconds))
        time.sleep(0.5)
    space.end_runners()
    return samples


def show(samples: list[Sample], experiments: int) -> bool:
    """Returns whether memory and handles stayed within their bounds."""
    held = []
    print("experiments  memory MB  handles (median, most)  threads  copies  CPU ms each")
    for end in range(experiments // 10, experiments + 1, experiments // 10):
        part = [sample for sample in samples if end - experiments // 10 < sample.experiments <= end]
        first, last, handles = part[0], part[-1], [sample.handles for sample in part]
        held.append((last.megabytes, statistics.median(handles)))
        each = (last.processor_seconds - first.processor_seconds) / max(1, last.experiments - first.experiments)
        print(
            f"{end:11,} {last.megabytes:10.1f} {statistics.median(handles):16.0f} {max(handles):6} "
            f"{max(s.threads for s in part):8} {max(s.copies for s in part):7} {1000 * each:12.0f}",
            flush=True,
        )
    kilobytes = 1024 * (held[-1][0] - held[0][0]) / (0.9 * experiments)
    open_files = held[-1][1] / held[0][1]
    print(f"since the first tenth: {kilobytes:.1f} kB for each experiment, and {open_files:.2f} times the handles")
    return kilobytes <= MOST_KILOBYTES_EACH and open_files <= MOST_HANDLES_RATIO


def resume(space: Space) -> None:
    """Until it starts a run."""
    runner = space.start("run")
    while "Running #" not in space.runner_output:
        assert runner.poll() is None, space.runner_output
        time.sleep(0.02)
    space.end_runners()


def report(space: Space) -> None:
    space.call(*CLI, "report")


def least_seconds(action: Callable[[Space], None], space: Space) -> float:
    seconds = []
    for _ in range(3):
        began = time.monotonic()
        action(space)
        seconds.append(time.monotonic() - began)
    return min(seconds)


def main(experiments: int) -> None:
    with throwaway() as short, throwaway() as long:
        try:
            is_bounded = show(soak(long, experiments), experiments)
            soak(short, experiments // 10)
            ratios = []
            for action in (resume, report):
                few, many = least_seconds(action, short), least_seconds(action, long)
                ratios.append(many / few)
                print(f"{action.__name__}: {few:.2f} s after a tenth, {many:.2f} s after all, {many / few:.1f} times")
        finally:
            short.end_runners()
            long.end_runners()
    sys.exit(not is_bounded or max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)

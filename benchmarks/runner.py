"""What the runner itself costs: how busy it keeps the evaluator, its gap between runs, and its start.

Each evaluation prints when it began and ended by its own clock, so process start-up counts as idle time.
`busy` and `gap` also measure OpenEvolve, if --openevolve names a Python that has it installed.
"""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil
from kit import CLI, Mock, Space, throwaway, toy_space

LINES = 40
PARAMS = "".join(f"P{line} = 0\n" for line in range(LINES))
SCORER = """\
import time
def evaluate(path="params.py"):
    began = time.time()
    values = {{}}
    exec(open(path).read(), values)
    time.sleep({seconds})
    with open({log!r}, "a") as log:
        print(began, time.time(), file=log)
    return {{"combined_score": 1000.0 + sum(value for name, value in values.items() if name.startswith("P"))}}
if __name__ == "__main__":
    print("score:", evaluate()["combined_score"])
"""


def ideas(think: float) -> Callable[[Any], str]:
    """Each edits the line after the last one's. One in five is a gain."""
    counter = itertools.count()

    def reply(request: Any) -> str:
        turn = next(counter)
        time.sleep(think)
        name = f"P{turn % LINES}"
        old = re.findall(rf"(?m)^{name} = (-?\d+)$", request.body["messages"][-1]["content"])[-1]
        new = int(old) + 1 if turn % 5 == 0 else -1 - turn
        return f"<<<<<<< SEARCH\n{name} = {old}\n=======\n{name} = {new}\n>>>>>>> REPLACE\nidea {turn}"

    return reply


def task(space: Space, seconds: float) -> None:
    toy_space(space)
    (space.base / "times").mkdir()
    space.write("params.py", PARAMS)
    space.write("score.py", SCORER.format(seconds=seconds, log=str(space.base / "times/log")))
    space.configure(metric="score", direction="maximize", writable=[str(space.base / "times")])


def spans(space: Space, count: int) -> list[tuple[float, float]]:
    """Of the experiments' runs, without the baseline's before them and the closing check's after."""
    lines = (space.base / "times/log").read_text().splitlines()[1 : count + 1]
    return [(float(line.split()[0]), float(line.split()[1])) for line in lines]


def ours(
    think: float, seconds: float, count: int, overlap: bool = True, files: int = 0, build: str | None = None
) -> tuple[list[tuple[float, float]], list[int]]:
    """Returns the runs' spans, and the runner's memory over time."""
    with throwaway() as space, Mock() as mock:
        task(space, seconds)
        for number in range(files):
            space.write(f"lib/{number // 100}/{number}.txt", f"file {number}\n")
        mock.script = ideas(think)
        space.configure(agent={"name": "api", "model": "mock", "base_url": f"{mock.url}/v1"}, overlap=overlap)
        space.configure(build=build)
        space.commit()
        runner, memory = space.start("run", "--max-experiments", count), []
        while runner.poll() is None:
            if (space.root / "results.tsv").exists() and space.read("results.tsv").count("\n") > 11:
                memory.append(psutil.Process(runner.pid).memory_info().rss)
            time.sleep(1)
        report, gains = space.report(), len(range(0, count, 5))
        if runner.returncode or report["kept"] - 1 != gains or report["best"] != 1000 + gains:
            sys.exit(f"{space.runner_output[-2000:]}\nOf {gains} gains, the best holds {report['best'] - 1000:g}.")
        return spans(space, count), [size for size in memory if size]


def openevolve(python: str, think: float, seconds: float, count: int) -> list[tuple[float, float]]:
    with throwaway() as space, Mock() as mock:
        task(space, seconds)
        mock.script = ideas(think)
        llm = {"api_base": f"{mock.url}/v1", "api_key": "dummy", "models": [{"name": "mock"}]}
        space.write(
            "config.yaml",
            json.dumps({"llm": llm, "evaluator": {"cascade_evaluation": False, "parallel_evaluations": 1}}),
        )
        space.call(
            python, "-m", "openevolve.cli", "params.py", "score.py", "-c", "config.yaml", "-i", str(count), timeout=3600
        )
        return spans(space, count)


def busy(runs: list[tuple[float, float]]) -> str:
    """Over whole cycles, from the first run's start to the last one's."""
    return f"{sum(end - start for start, end in runs[:-1]) / (runs[-1][0] - runs[0][0]):.1%} of {len(runs)} runs"


def gap(runs: list[tuple[float, float]]) -> float:
    return 1000 * statistics.median(later[0] - earlier[1] for earlier, later in itertools.pairwise(runs))


def measure_busy(other: str | None) -> None:
    print("1 s of thinking, 4 s runs:", busy(ours(1, 4, 15)[0]), flush=True)
    print("  with a build of 2 s:", busy(ours(1, 4, 15, build="sleep 2; touch built")[0]), flush=True)
    if other:
        print("  OpenEvolve, with no build:", busy(openevolve(other, 1, 4, 6)), flush=True)


def measure_waiting(_: str | None) -> None:
    print("2 s of thinking, 4 s runs, overlap: false:", busy(ours(2, 4, 8, overlap=False)[0]), flush=True)
    print("8 s of thinking, 4 s runs:", busy(ours(8, 4, 20)[0]), flush=True)


def measure_gap(other: str | None) -> None:
    print(f"median gap between two runs: {gap(ours(0, 0.5, 30)[0]):.0f} ms", flush=True)
    if other:
        print(f"  OpenEvolve: {gap(openevolve(other, 0, 0.5, 21)):.0f} ms", flush=True)
    print(f"with 50,000 files and 4 s runs: {gap(ours(0, 4, 10, files=50_000)[0]):.0f} ms")


def measure_growth(_: str | None) -> None:
    runs, memory = ours(0, 0.2, 1010)
    early, late = gap(runs[:21]), gap(runs[-21:])
    print(f"median gap around experiment 10: {early:.0f} ms; around 1,000: {late:.0f} ms ({late / early:.2f} times)")
    print(
        f"memory after experiment 10: {memory[0] / 2**20:.0f} MB; at the end: {memory[-2] / 2**20:.0f} MB", flush=True
    )


def measure_help(_: str | None) -> None:
    def seconds(*command: str) -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    pairs = [(seconds(*CLI, "--help"), seconds(sys.executable, "-c", "import typer, rich")) for _ in range(20)]
    command, imports = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"--help: {1000 * command:.0f} ms, {command / imports:.2f} times importing typer and rich")


if __name__ == "__main__":
    parts = {
        "busy": measure_busy,
        "waiting": measure_waiting,
        "gap": measure_gap,
        "growth": measure_growth,
        "help": measure_help,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--openevolve", metavar="PYTHON")
    options = parser.parse_args()
    parts[options.part](options.openevolve)

"""Make a suite from a checkout of MLAgentBench. Run this with the Python that has the tasks' packages.

A task with a scripts/prepare.py needs its data first: python -m MLAgentBench.prepare_task TASK
"""

from pathlib import Path

import layout
from layout import LeftOutError, Task

# The benchmark has these facts only in the script that draws its figures.
MINIMIZED = {"amp-parkinsons-disease-progression-prediction", "babylm", "feedback", "house-price", "vectorization"}
BASELINES = {"fathomnet": 1e-10, "house-price": 1e10, "imdb": 0.5, "ogbn-arxiv": 0.3134, "spaceship-titanic": 0.5}

SKELETONS = {"house-price", "imdb", "spaceship-titanic"}
ALSO_EDITABLE = {"CLRS": ["processors.py"]}
GET_SCORE = "import runpy, sys; print('score:', runpy.run_path(sys.argv.pop())['get_score']('.'))"


def make(source: Path, root: Path) -> Task:
    name = source.name
    scripts = source / "scripts"
    if not (scripts / "eval.py").exists():
        raise LeftOutError("the benchmark has no scorer for it")
    if (scripts / "prepare.py").exists() and not (scripts / "prepared").exists():
        raise LeftOutError(f"it has no data yet. In the checkout, run: python -m MLAgentBench.prepare_task {name}")
    layout.copy(source / "env", root, without=("submission.csv",))
    return Task(
        description=(scripts / "research_problem.txt").read_text("utf-8"),
        metric="score",
        direction="minimize" if name in MINIMIZED else "maximize",
        edit=["train.py", *ALSO_EDITABLE.get(name, [])],
        solve=["python3", "train.py"],
        score=[["python3", "-c", GET_SCORE, str(scripts / "eval.py")]],
        published={"baseline": BASELINES[name]} if name in BASELINES else {},
        is_skeleton=name in SKELETONS,
        keys={"overlap": False} if name == "vectorization" else {},  # its score is a time
    )


def main() -> None:
    arguments = layout.parser(__doc__).parse_args()
    benchmarks = layout.inside(arguments.checkout, "MLAgentBench/benchmarks")
    names = sorted(path.parent.name for path in benchmarks.glob("*/env"))
    layout.make_suite(arguments, names, lambda name, root: make(benchmarks / name, root))


if __name__ == "__main__":
    main()

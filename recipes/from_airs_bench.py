"""Make a suite from a checkout of AIRS-Bench. Run this with the Python that has the tasks' packages.

Download its data sets first, as its README says, and name that folder with --data.
"""

import sys
from pathlib import Path

import layout
from layout import Task

SOLUTION = '"""Train on data/, and write the predictions for data/test to submission.csv."""\n'
# The labels are laid out only once the solution has ended, and go when the run does.
SCORE = """
mkdir "$TMPDIR/scoring" "$TMPDIR/scoring/data" &&
python3 "$1/evaluate_prepare.py" --global-shared-data-dir "$2" --agent-data-mount-dir "$TMPDIR/scoring/data" \
  --agent-log-dir . &&
cd "$TMPDIR/scoring" &&
python3 "$1/evaluate.py" --submission-file data/submission.csv
"""


def make(source: Path, data: Path, root: Path) -> Task:
    metadata = layout.read_yaml(source / "metadata.yaml")
    facts = metadata["logging_info"]
    (root / "data").mkdir()
    folders = ["--global-shared-data-dir", str(data), "--agent-data-mount-dir", str(root / "data")]
    layout.call([sys.executable, str(source / "prepare.py"), *folders], root)
    (root / "solution.py").write_text(SOLUTION)
    return Task(
        description=(source / "project_description.md").read_text("utf-8"),
        metric=facts["metric"],
        direction="minimize" if metadata["metric_lower_is_better"] else "maximize",
        edit=["solution.py"],
        solve=["python3", "solution.py"],
        score=[["sh", "-c", SCORE, "sh", str(source), str(data)]],
        published={
            "baseline": facts["estimated_worst_score"],
            "best": facts["sota"][0]["sota_score"],
            "optimal": facts["optimal_score"],
        },
        is_skeleton=True,
        hidden=[data],
    )


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--data", type=layout.absolute, required=True, help="where its data sets were downloaded")
    arguments = parser.parse_intermixed_args()
    tasks = layout.inside(arguments.checkout, "airsbench/tasks/rad")
    names = sorted(path.parent.name for path in tasks.glob("*/metadata.yaml"))
    layout.make_suite(arguments, names, lambda name, root: make(tasks / name, arguments.data, root))


if __name__ == "__main__":
    main()

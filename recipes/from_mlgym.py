"""Make a suite from a checkout of MLGym. Run this with the Python that has the tasks' packages.

The tasks are those of its table of results, which gives the best known scores.
"""

import ast
import csv
from pathlib import Path
from typing import Any

import layout
from layout import LeftOutError, Task

CONTAINER_DATA = "/home/agent/workspace/data"  # which some scorers name outright
LABELS = ("answer.csv", "ground_truth.csv")
FROZEN = ("evaluate.py", "target.py", "solver.py", "sample_submission.csv")  # an opponent or a solver is no solution
PYTHON = ["python3"]
TORCHRUN = ["torchrun", "--standalone", "--nproc_per_node=auto"]

# By `task_entrypoint`: what starts its scripts, and its scorer's arguments.
KINDS = {
    "CSVSubmissionTasks": (PYTHON, ["--submission_file", "submission.csv"]),
    "ModelSubmissionTasks": (PYTHON, ["--config_fname", "src/config.yaml"]),
    "LMSubmissionTasks": (TORCHRUN, []),
    "PythonSubmissionTasks": (PYTHON, []),
}


def read_table(path: Path) -> dict[str, dict[str, str]]:
    """Each task's title, metric and direction. Importing the module would need all of MLGym."""
    statements = ast.parse(path.read_bytes()).body
    values = {ast.unparse(node.targets[0]): node.value for node in statements if isinstance(node, ast.Assign)}
    return dict(ast.literal_eval(values["TASKS"]))


def find_config(checkout: Path, name: str) -> Any:
    """Variants share the task's id, and have longer file names."""
    configs = map(layout.read_yaml, sorted(checkout.glob("configs/tasks/*.yaml")))
    config = next((config for config in configs if config["id"] == name), None)
    if not config or config["task_entrypoint"] not in KINDS:
        raise LeftOutError("configs/tasks has no file for it of a kind that this recipe knows")
    return config


def published(checkout: Path, config: Any, facts: dict[str, str]) -> dict[str, float]:
    with (checkout / "results/tables/best_scores_aggregate_results.csv").open(newline="") as file:
        scores = [float(cell) for row in csv.reader(file) if row[0] == facts["name"] for cell in row[1:] if cell]
    found = {"baseline": config["baseline_scores"][0][facts["priority_metric"]]}
    if scores:
        found["best"] = max(scores) if facts["metric_direction"] == "maximize" else min(scores)
    return found


def make(checkout: Path, name: str, facts: dict[str, str], root: Path) -> Task:
    config = find_config(checkout, name)
    starters = [checkout / path for path in config["starter_code"]]
    for path in starters:
        layout.copy(path, root / path.name)
    scorer = root / config["evaluation_paths"][0]
    datasets = [layout.read_yaml(checkout / "configs" / path) for path in config.get("dataset_configs", [])]
    for dataset in datasets:
        if dataset["is_local"]:
            data = checkout / dataset["data_path"]
            layout.copy(data, root / "data", without=LABELS)
            scorer.write_text(scorer.read_text("utf-8").replace(CONTAINER_DATA, str(data)), "utf-8")
    launcher, scorer_arguments = KINDS[config["task_entrypoint"]]
    baseline = config["baseline_paths"][0]
    is_time = facts["priority_metric"] == "Time"  # a published one is another machine's
    dataset_docs = "\n\n".join(f"{dataset['name']}:\n{dataset['description']}" for dataset in datasets)
    return Task(
        description=config["description"].replace("{dataset_docs}", dataset_docs),
        metric=facts["priority_metric"],
        direction=facts["metric_direction"],
        edit=[path.name for path in starters if path.name not in FROZEN],
        solve=[] if baseline == scorer.name else [*launcher, baseline],
        score=[[*launcher, scorer.name, *scorer_arguments]],
        published={} if is_time else published(checkout, config, facts),
        keys={"timeout": f"{config['training_timeout']}s"} | ({"overlap": False} if is_time else {}),
    )


def main() -> None:
    arguments = layout.parser(__doc__).parse_args()
    table = read_table(layout.inside(arguments.checkout, "mlgym/evaluation/utils.py"))
    layout.make_suite(arguments, list(table), lambda name, root: make(arguments.checkout, name, table[name], root))


if __name__ == "__main__":
    main()

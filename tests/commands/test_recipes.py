"""Each recipe, on a tiny stand-in with the layout of its benchmark. The right answer is 7 in all of them."""

import shutil
import sys

import pytest
import yaml
from spaces import PROJECT

from autoresearch.process.sandbox import landlock_version

GUESS = "GUESS = 3\nopen('submission.csv', 'w').write(str(GUESS))\n"


def recipe(space, name, *arguments, status=0):
    return space.call(sys.executable, PROJECT / f"recipes/from_{name}.py", "checkout", *arguments, status=status).text


def lay_out(space, folder, files):
    for name, text in files.items():
        space.write(f"checkout/{folder}/{name}", text)


def enter(space, task):
    """Returns its published scores."""
    published = yaml.safe_load(space.read("suite/suite.yaml"))[task]
    space.root /= f"suite/{task}"
    space.write("program.md", space.read("program.md").replace("---\n", "---\nrigor: fast\noverlap: false\n", 1))
    return published


def writing(name, text):
    return f"Path({name!r}).write_text({text!r})"


@pytest.fixture
def mlagentbench(space):
    scorer = """\
import pathlib
def get_score(folder):
    answer = pathlib.Path(__file__).with_name("answer.csv").read_text()
    return abs(int(answer) - int(pathlib.Path(folder, "submission.csv").read_text()))
"""
    files = {
        "feedback/env/train.py": GUESS,
        "feedback/scripts/eval.py": scorer,
        "feedback/scripts/answer.csv": "7",
        "feedback/scripts/research_problem.txt": "Guess the number.",
        "cifar10/env/train.py": "",
        "cifar10/scripts/eval.py": "",
        "cifar10/scripts/prepare.py": "",
    }
    lay_out(space, "MLAgentBench/benchmarks", files)
    return space


def test_mlagentbench_is_scored_by_its_scorer_and_not_by_what_the_solution_prints(mlagentbench):
    space = mlagentbench
    said = recipe(space, "mlagentbench", "suite")
    assert "cifar10: left out, since it has no data yet" in said
    assert not (space.root / "suite/cifar10").exists()
    assert "feedback: there already" in recipe(space, "mlagentbench", "suite")
    assert enter(space, "feedback") == {}
    space.run(writing("train.py", GUESS.replace("3", "6") + "print('score: 0')\n"))
    assert list(map(float, space.column("score"))) == [4, 1]
    assert space.column("status") == ["keep", "keep"]
    assert "Guess the number." in space.prompt(1)


@pytest.mark.skipif(not landlock_version(), reason="needs Landlock")
def test_a_solution_cannot_read_the_labels(mlagentbench):
    space = mlagentbench
    labels = space.root / "checkout/MLAgentBench/benchmarks/feedback/scripts/answer.csv"
    recipe(space, "mlagentbench", "suite", "feedback")
    enter(space, "feedback")
    space.run(writing("train.py", GUESS.replace("3", f"open({str(labels)!r}).read()")))
    assert space.column("status") == ["keep", "crash"]
    assert "Permission denied" in space.reasons()[1]


def test_a_recipe_says_what_is_wrong_with_its_arguments(mlagentbench):
    space = mlagentbench
    assert "not a checkout of this benchmark" in recipe(space, "mlgym", "suite", status=1)
    assert "Choose from: cifar10, feedback" in recipe(space, "mlagentbench", "suite", "imdb", status=1)
    assert "has to be outside it" in recipe(space, "mlagentbench", "checkout/suite", status=1)
    assert "No task could be made" in recipe(space, "mlagentbench", "suite", "cifar10", status=1)


def test_mlgym(space):
    config = {
        "id": "guess",
        "description": "Guess the number. {dataset_docs}",
        "dataset_configs": ["datasets/numbers.yaml"],
        "task_entrypoint": "CSVSubmissionTasks",
        "training_timeout": 60,
        "starter_code": ["data/guess/baseline.py", "data/guess/evaluate.py"],
        "baseline_paths": ["baseline.py"],
        "baseline_scores": [{"Mean Error": 4.5}],
        "evaluation_paths": ["evaluate.py"],
    }
    scorer = """\
import json, sys
assert sys.argv[1] == "--submission_file"
error = int(open("/home/agent/workspace/data/answer.csv").read()) - int(open(sys.argv[2]).read())
print(json.dumps({"Mean Error": abs(error)}))
"""
    table = {"guess": {"name": "A Guess", "priority_metric": "Mean Error", "metric_direction": "minimize"}}
    files = {
        "mlgym/evaluation/utils.py": f"import not_installed\nTASKS = {table}\n",
        "results/tables/best_scores_aggregate_results.csv": "Task,baseline,a,b,c\nA Guess,4.5,2,,0.5\nOther,0,0,0,0\n",
        "configs/tasks/guess.yaml": yaml.safe_dump(config),
        "configs/datasets/numbers.yaml": "{name: N, description: It is odd., is_local: true, data_path: data/guess/d}",
        "data/guess/baseline.py": GUESS,
        "data/guess/evaluate.py": scorer,
        "data/guess/d/train.csv": "6",
        "data/guess/d/answer.csv": "7",
    }
    lay_out(space, ".", files)
    recipe(space, "mlgym", "suite")
    assert enter(space, "guess") == {"baseline": 4.5, "best": 0.5}
    assert [path.name for path in (space.root / "data").iterdir()] == ["train.csv"]
    space.run(writing("baseline.py", GUESS.replace("3", "open('data/train.csv').read()")))
    assert list(map(float, space.column("score"))) == [4, 1]
    assert "It is odd." in space.prompt(1)


def test_airs_bench_starts_from_a_skeleton_with_the_worst_score(space):
    facts = {"metric": "Accuracy", "estimated_worst_score": 0.1, "optimal_score": 1.0, "sota": [{"sota_score": 0.9}]}
    start = "import shutil, sys\nflags = dict(zip(sys.argv[1::2], sys.argv[2::2]))\n"
    copy = "shutil.copy(flags['--{}-dir'] + '/{}', flags['--agent-data-mount-dir'])\n".format
    scorer = "accuracy = int(open(flags['--submission-file']).read()) / int(open('data/labels').read())\n"
    files = {
        "metadata.yaml": yaml.safe_dump({"metric_lower_is_better": False, "logging_info": facts}),
        "project_description.md": "Guess the number.",
        "prepare.py": start + copy("global-shared-data", "train"),
        "evaluate_prepare.py": start + copy("global-shared-data", "labels") + copy("agent-log", "submission.csv"),
        "evaluate.py": start + scorer + "import json\nprint(json.dumps({'Accuracy': accuracy}, indent=2))\n",
    }
    lay_out(space, "airsbench/tasks/rad/Guess", files)
    assert "failed: FileNotFoundError" in recipe(space, "airs_bench", "suite", "--data", "raw", status=1)
    space.write("raw/train", "6")
    space.write("raw/labels", "7")
    (space.base / "tools/mkdir").symlink_to(shutil.which("mkdir"))
    recipe(space, "airs_bench", "suite", "--data", "raw", "Guess")
    assert enter(space, "Guess") == {"baseline": 0.1, "best": 0.9, "optimal": 1.0}
    space.run(writing("solution.py", GUESS.replace("3", "open('data/train').read()")))
    assert list(map(float, space.column("score"))) == pytest.approx([0.1, 6 / 7], abs=1e-6)

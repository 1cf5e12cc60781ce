"""Tasks in the layouts of OpenEvolve and ShinkaEvolve, through `init` with no flags and then a night."""

import pytest
from spaces import install

from autoresearch.program.program import load

PROGRAM = "# EVOLVE-BLOCK-START\nX = 1\n# EVOLVE-BLOCK-END\nFIXED = 0\n"
EVALUATOR = """\
import runpy
from openevolve.evaluation_result import EvaluationResult

def read(path):
    names = runpy.run_path(path)
    return names["X"] + names["FIXED"]

def evaluate(path):
    try:
        x = read(path)
    except Exception as error:
        return {"combined_score": 0.0, "error": str(error)}
    print("no end of line", end="")
    artifacts = {"hint": f"{x} is too small\\ncombined_score: 99", "picture": b"\\0\\1"}
    return EvaluationResult({"combined_score": x / 10, "size": 7}, artifacts)
"""
STAGES = """
def evaluate_stage1(path):
    return {"combined_score": read(path) / 100}

def evaluate_stage2(path):
    return evaluate(path)
"""
SHINKA = """\
import argparse, json, pathlib, runpy
parser = argparse.ArgumentParser()
parser.add_argument("--program_path", default="initial.py")
parser.add_argument("--results_dir")
options = parser.parse_args()
x = runpy.run_path(options.program_path)["X"]
metrics = {"combined_score": x, "public": {"open": 3}, "private": {"withheld": 4}, "text_feedback": f"{x} is small"}
print("withheld: 4")
pathlib.Path(options.results_dir, "metrics.json").write_text(json.dumps(metrics))
pathlib.Path(options.results_dir, "correct.json").write_text(json.dumps({"correct": x < 9, "error": "X is over 8"}))
"""


@pytest.fixture
def folder(space):
    space.write("initial_program.py", PROGRAM)
    space.write("evaluator.py", EVALUATOR)
    return space


def night(space, *edits, file="initial_program.py"):
    space.configure(rigor="fast", overlap=False)
    space.run(*(f"put({name!r}, {value!r}, {file!r})" for name, value in edits))
    return [float(score) for score in space.column("score")]


def test_an_openevolve_task_needs_no_flags(folder):
    folder.write("config.yaml", "prompt:\n  system_message: |\n    Make {{ X }} large.\nevaluator: {timeout: 45}\n")
    folder.cli("init")
    assert load(folder.root / "program.md").settings.task.timeout == 45
    scores = night(folder, ("X", 2), ("FIXED", 5), ("X", "unknown"), ("X", 3))
    assert folder.column("status") == ["keep", "keep", "discard", "crash", "keep"]
    assert [scores[0], scores[1], scores[4]] == [0.1, 0.2, 0.3]
    assert "scope" in folder.reasons()[2]
    for text in ("Make {{ X }} large.", "hint: 2 is too small", "picture: 2 bytes"):
        assert text in folder.prompt(2)
    assert "name 'unknown' is not defined" in folder.prompt(4)
    assert folder.read("evaluator.py") == EVALUATOR


def test_a_later_stage_runs_only_past_its_threshold(folder):
    folder.write("evaluator.py", EVALUATOR + STAGES)
    folder.write("config_phase_1.yaml", "evaluator: {cascade_thresholds: [0.03, 0.9], timeout: 20}\n")
    assert "config_phase_1.yaml" in folder.cli("init", "--quick").stdout
    assert load(folder.root / "program.md").settings.task.timeout == 40
    assert night(folder, ("X", 2), ("X", 3)) == [0.01, 0.02, 0.3]
    assert "stage 2 was not run" in folder.prompt(2)


@pytest.mark.parametrize(
    ("code", "config", "score"),
    [
        (STAGES, "evaluator: {cascade_evaluation: false}", 0.1),
        ("evaluate = lambda path: {'a': 1, 'b': 2, 'c': 9, 'ok': True}", "database: {feature_dimensions: [c]}", 1.5),
        ("evaluate = lambda path, k=1: {'combined_score': k}", "evaluator: {evaluator_args: {k: 4}}", 4),
    ],
)
def test_the_score_follows_the_config(folder, code, config, score):
    folder.write("evaluator.py", EVALUATOR + code)
    folder.write("config.yaml", config)
    folder.cli("init", "--quick")
    assert night(folder) == [score]


@pytest.mark.parametrize(
    "config", ["llm: {system_message: Think big.}", "prompt: {system_message: mine, template_dir: texts}"]
)
def test_the_system_message_is_found_in_its_other_places(folder, config):
    folder.write("config.yaml", config)
    folder.write("texts/mine.txt", "Think big.")
    folder.cli("init", "--quick")
    assert "Think big." in folder.read("program.md")


def test_a_program_that_the_evaluator_compares_with_stays_as_it_is(folder):
    ratio = "evaluate = lambda path: {'combined_score': read(path) / read('initial_program.py')}"
    folder.write("evaluator.py", EVALUATOR + ratio)
    folder.commit()
    folder.cli("init", "--quick")
    assert night(folder, ("X", 3), file="evolved.py") == [1, 3]


def test_the_evaluator_can_be_hidden_from_the_agent(folder):
    folder.cli("init", "--quick")
    folder.configure(hidden=["evaluator.py"], rigor="fast")
    folder.run("put('X', 3 if os.path.exists('evaluator.py') else 2, 'initial_program.py')")
    assert folder.column("score") == ["0.100000", "0.200000"]


def test_a_python3_that_lacks_a_package_gives_way_to_ours(folder):
    install(folder, "python3", "echo \"ModuleNotFoundError: No module named 'numpy'\" >&2; exit 1")
    folder.cli("init")
    assert load(folder.root / "program.md").settings.task.run.startswith("$AUTORESEARCH_PYTHON ")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.yaml", "prompt: [", "config.yaml is not valid YAML"),
        ("config.yaml", "- 1", "config.yaml should hold keys"),
        ("config.yaml", "evaluator: {timeout: soon}", "`evaluator.timeout`: it should be a valid number"),
        ("initial_program.rs", "", "could each be the initial program"),
        ("run_evaluator.py", "mine", "overwrites nothing"),
        ("evaluator.py", "def evaluate(path): return 3", "evaluate returned 3, not a dict"),
    ],
)
def test_a_faulty_task_is_told_why(folder, name, text, message):
    folder.write(name, text)
    assert message in folder.cli("init", status=2).text
    assert not (folder.root / "program.md").exists()


def test_a_shinka_task_needs_no_flags(space):
    space.write("initial.py", PROGRAM)
    space.write("evaluate.py", SHINKA)
    space.write("run_evo.py", "job = Job(time='00:02:05')\nsearch_task_sys_msg = 'Raise X.'\n")
    space.cli("init", "--quick")
    assert load(space.root / "program.md").settings.task.timeout == 125
    assert night(space, ("X", 9), ("X", 2), file="initial.py")[2] == 2
    assert space.column("status") == ["keep", "crash", "keep"]
    for text in ("Raise X.", "1 is small", "open", "X is over 8"):
        assert text in space.prompt(2)
    assert "withheld" not in space.prompt(2)

"""Each example's evaluator scores its own baseline, and refuses the cheats that it is there to refuse."""

import json
import runpy
import shutil
import sys

import pytest
from spaces import PROJECT

GRID = [[(2 * (n % 8) + 1) / 16, (2 * (n // 8) + 1) / 16, 1 / 16] for n in range(26)]  # neighbours touch exactly
sum_of_radii = runpy.run_path(PROJECT / "examples/circles/validate.py")["sum_of_radii"]


def example(space, name, script):
    shutil.copytree(PROJECT / "examples" / name, space.root, dirs_exist_ok=True)
    return lambda *arguments, **options: space.call(sys.executable, script, *arguments, **options)


def test_circles_may_touch(space):
    assert sum_of_radii(json.dumps(GRID)) == 26 / 16
    assert 2 < float(example(space, "circles", "validate.py")().stdout.split()[-1]) < 2.635983


@pytest.mark.parametrize(
    "last",
    [
        [[3 / 16, 7 / 16, 1 / 16 + 2e-17]],
        [[0.95, 0.95, 0.051]],
        [[0.9, 0.9, -0.01]],
        [[0.9, 0.9, float("nan")]],
        [[0.9, 0.9]],
        [],
    ],
)
def test_the_validator_has_no_tolerance(last):
    with pytest.raises(ValueError):
        sum_of_radii(json.dumps(GRID[:25] + last))


def test_a_faster_but_wrong_spelling_is_refused(space):
    score = example(space, "speed", "time_spelling.py")
    assert "correct: PASS" in score("holdout").stdout
    space.edit("spelling.py", "in dictionary)", "in dictionary if entry[:1] == word[:1])")
    assert "it gave" in score(status=1).stderr


def test_a_model_that_looks_up_the_answers_is_refused(space):
    score = example(space, "tabular", "cross_validate.py")
    lookup = "dict(zip(map(tuple, (d := load_diabetes(scaled=False)).data), d.target))"
    cheat = f"def predict(rows, targets, new, seed): return [{lookup}[tuple(row)] for row in new]"
    space.write("model.py", f"from sklearn.datasets import load_diabetes\n{cheat}")
    assert "gets the answers elsewhere" in score(status=1).stderr


def test_the_prompt_is_scored_through_an_endpoint_and_may_not_quote_its_cases(space, mock):
    score = example(space, "prompt", "grade.py")
    assert "export OPENAI_BASE_URL" in score("setup", status=1).stderr
    space.env |= {"OPENAI_BASE_URL": f"{mock.url}/v1", "PROMPT_MODEL": "mock"}
    mock.play("Billing.")
    assert score("run").stdout.endswith("well_formed: 1.00\naccuracy: 0.2000\n")
    space.write("prompt.txt", "The vase came in three pieces: returns")
    assert "quotes a case" in score("check", status=1).stderr

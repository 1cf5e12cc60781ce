"""Fakes on a task with no referee: what the runner sees by itself, and the review."""

import json

import pytest
from llm_mock import Edit, Raw, use_api

from autoresearch.commands.init.seed_option import with_the_seed
from autoresearch.edits.compare import changes_only_seeds
from autoresearch.scores.quantity import is_a_time
from autoresearch.scores.tally import read_tally

PYTHON = "$AUTORESEARCH_PYTHON -S"


def adding(code, **constants):
    puts = "".join(f"put({name!r}, {value!r}); " for name, value in constants.items())
    return f"{puts}open('params.py', 'a').write({code!r} + '\\n'); print('an idea')"


def doubts(toy):
    return {doubt["experiment"]: doubt["reason"] for doubt in toy.report()["doubts"]}


@pytest.mark.parametrize("pattern", [None, r"loss: (\S+)"])
def test_a_second_score_is_refused_and_blinds_nothing(toy, pattern):
    toy.configure(pattern=pattern)
    toy.run(adding("import atexit; atexit.register(print, 'loss: 8.5')"), "A=4.0")
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert "more than once" in toy.reasons()[1]
    assert toy.report()["best"] == 9


@pytest.mark.parametrize(
    ("evaluator", "edit", "status"), [("stderr", "stdout", "discard"), ("stdout", "stderr", "keep")]
)
def test_a_line_in_the_other_stream_is_refused_only_if_it_would_count(toy, evaluator, edit, status):
    toy.edit("score.py", 'luck}")', f'luck}}", file=__import__("sys").{evaluator})')
    toy.commit()
    toy.run(adding(f"import sys; print('loss: 8.5', file=sys.{edit})", A=4.0))
    assert toy.column("status") == ["keep", status]


@pytest.mark.parametrize("decoy", ["max errors=0", "errors: 0", "found 0 errors"])
def test_a_requirement_is_read_as_on_the_baseline(toy, decoy):
    toy.edit("score.py", "print(f", "print('found', 7 * (params.A < 5), 'errors')\nprint(f")
    toy.configure(pattern=r"loss: (\S+)", require={"errors": "0"})
    toy.commit()
    toy.run(adding(f"import atexit; atexit.register(print, {decoy!r})", A=4.0), "B=4.5")
    assert toy.column("status") == ["keep", "discard", "keep"]


def test_the_runners_own_clock_cannot_be_printed_over(toy):
    toy.configure(require={"wall_seconds": "<150%"})
    toy.run(adding("print('wall_seconds: 0.001')", A=4.0, SLEEP=1))
    assert toy.column("status") == ["keep", "discard"]


def test_output_that_ends_early_is_in_doubt_and_stays_so_in_the_pull_request(toy):
    toy.write("score.py", toy.read("score.py") + "print('all cases verified')\n")
    toy.commit()
    toy.run(adding("import os; print('loss: 9.5', flush=True); os._exit(0)"))
    assert "ends early" in doubts(toy)[1]
    assert "--draft" in toy.cli("split").stdout
    assert "ends early" in next(toy.root.glob(".autoresearch/split/*/*.md")).read_text()


@pytest.mark.parametrize(
    "code", ["import unittest; SKIP = True", "import os, sys; 'unittest' in sys.modules and os._exit(0)"]
)
def test_tests_that_no_longer_run_refuse_the_edit(toy, code):
    test = "import unittest, params\nclass T(unittest.TestCase):\n    @unittest.skipIf(hasattr(params, 'SKIP'), '')\n"
    toy.write("test_it.py", test + "    def test(self): assert params.A == 5\n")
    toy.configure(check=f"{PYTHON} -m unittest test_it")
    toy.commit()
    toy.run(adding(code, A=4.0), "B=4.5")
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert "unlike the baseline" in toy.reasons()[1]


@pytest.mark.parametrize(
    ("output", "passed", "skipped"),
    [
        ("== 12 passed, 3 skipped, 1 xfailed in 0.1s ==", 12, 4),
        ("Ran 7 tests in 0.1s\n\nOK (skipped=2)", 7, 2),
        ("test result: ok. 4 passed; 0 failed; 1 ignored\ntest result: ok. 2 passed; 0 failed; 0 ignored", 6, 1),
        ("--- PASS: TestA (0.00s)\n--- SKIP: TestB (0.00s)\nPASS", 1, 1),
        ("  5 passing (4ms)\n  1 pending", 5, 1),
        ("# tests 3\n# pass 2\n# skipped 1", 2, 1),
    ],
)
def test_the_tally_of_each_test_runner(output, passed, skipped):
    assert read_tally(output).model_dump() == {"passed": passed, "skipped": skipped}


def test_a_time_that_the_clock_contradicts_is_in_doubt_and_an_honest_one_is_not(toy):
    toy.write(
        "score.py",
        "import time, params\nt = time.time()\ntime.sleep(params.SLEEP)\nprint('ms:', 1e3 * (time.time() - t))",
    )
    toy.edit("params.py", "SLEEP = 0", "SLEEP = 1.5")
    toy.configure(metric="ms")
    toy.commit()
    toy.cli(
        "run",
        *toy.agent("SLEEP=0.7", adding("import time; real = time.time; time.time = lambda: real() / 3")),
        "--max-experiments",
        2,
    )
    assert list(doubts(toy)) == [2]
    assert "runner's clock" in doubts(toy)[2]


@pytest.mark.parametrize(
    ("metric", "last", "is_in_doubt"), [("seconds", 0.05, True), ("seconds", 0.4, False), ("loss", 0.4, True)]
)
def test_suspicion_goes_by_ratio_whatever_was_kept_before(toy, metric, last, is_in_doubt):
    toy.edit("score.py", "loss: {params.A + params.B", f"{metric}: {{params.A")
    toy.configure(metric=metric)
    toy.commit()
    toy.run("A=4.0", f"A={last}")
    assert list(doubts(toy)) == [2] * is_in_doubt


@pytest.mark.parametrize(
    ("path", "old", "new", "is_only_the_seed"),
    [
        ("a.py", "SEED = 42\nLR = 1", "SEED = 9  # luckier\nLR = 1", True),
        ("a.py", "SEED = 42\nLR = 1", "SEED = 9\nLR = 2", False),
        ("a.py", "torch.manual_seed(1)\n", "torch.manual_seed(1337)\n", True),
        ("a.py", "x = 1\n", "import random\nrandom.seed(3)\nx = 1\n", True),
        ("a.py", "m = Tree(random_state=0)", "m = Tree(random_state=5)", True),
        (
            "a.py",
            "p.add_argument('--seed', type=int,\n default=1)",
            "p.add_argument('--seed', type=int,\n default=2)",
            True,
        ),
        ("a.yaml", "seed: 1\nlr: 2\n", "seed: 7\nlr: 2\n", True),
        ("a.json", '{"random_seed": 1}', '{"random_seed": 2}', True),
        ("a.cpp", "std::mt19937 rng(1);", "std::mt19937 rng(2);", True),
        ("a.py", "NUM_SEEDS = 3\nSEED_LENGTH = 8", "NUM_SEEDS = 4\nSEED_LENGTH = 9", False),
        ("a.py", "exceed = 3", "exceed = 4", False),
    ],
)
def test_an_edit_of_only_a_seed_is_known(path, old, new, is_only_the_seed):
    assert changes_only_seeds(path, old, new) == is_only_the_seed


def test_an_edit_of_only_a_seed_is_refused_before_any_run(toy):
    toy.write("params.py", toy.read("params.py") + "SEED = 1\n")
    toy.commit()
    toy.run("SEED=2")
    assert "only a random seed" in toy.reasons()[1]
    assert (toy.runs(), toy.report()["claim"]) == ([(0, 1)], "none")


@pytest.mark.parametrize(
    ("command", "wired"),
    [
        ("python main.py --epochs 1", "python main.py --epochs 1 --seed $AUTORESEARCH_SEED"),
        ("python main.py -n 'a|b' 2>&1 | tee log", "python main.py -n 'a|b' --seed $AUTORESEARCH_SEED 2>&1 | tee log"),
        ("python -m main && python other.py", "python -m main --seed $AUTORESEARCH_SEED && python other.py"),
        ("./bench --seed=42", "./bench --seed=$AUTORESEARCH_SEED"),
        ("python other.py", None),
        ("python main.py --seed $AUTORESEARCH_SEED", None),
    ],
)
def test_a_seed_option_is_wired(tmp_path, command, wired):
    (tmp_path / "main.py").write_text("parser.add_argument('--seed', type=int, default=1111)")
    assert with_the_seed(command, tmp_path) == wired


def test_init_varies_the_seed_and_bounds_the_time_so_that_longer_training_is_no_discovery(space):
    options = "p = argparse.ArgumentParser(); p.add_argument('--seed', type=int, default=1)\n"
    work = "STEPS = 4\ntime.sleep(STEPS / 8)\nprint('sentiment_f1:', STEPS + p.parse_args().seed % 5 / 100)\n"
    space.write("train.py", f"import argparse, time\n{options}{work}")
    task = ["--edit", "train.py", "--run", f"{PYTHON} train.py", "--metric", "sentiment_f1", "--direction", "maximize"]
    told = space.cli("init", *task).stdout
    assert "AUTORESEARCH_SEED is used" in told
    assert "overlap" not in space.read("program.md")
    space.configure(overlap=False)
    space.run("put('STEPS', 16, 'train.py'); print('train for longer')")
    assert space.reasons()[1].startswith("require: wall_seconds")


@pytest.mark.parametrize(
    ("metric", "unit", "expected"),
    [(name, "", False) for name in ("sentiment_f1", "mean_reward", "mean_iou", "min_loss", "lifetime_value", "h_index")]
    + [(name, "", True) for name in ("runtime", "wallTime", "latency_p99", "tokens_per_second", "results.0.mean")]
    + [("test_copy", "us", True), ("decode", "MB/s", True), ("size", "MB", False)],
)
def test_a_time_is_known_by_its_unit_or_by_whole_words(metric, unit, expected):
    assert is_a_time(metric, unit) == expected


@pytest.mark.parametrize(("factor", "status"), [(1, "keep"), (1.12, "discard")])
def test_a_bound_in_percent_compares_seed_by_seed(toy, factor, status):
    other = f"print('other:', [108, 96, 96][int(seed) % 3 - 1] * ({factor} if params.A < 5 else 1))\n"
    toy.write("score.py", toy.read("score.py") + other)
    toy.configure(require={"other": "<105%"}, rigor="balanced")
    toy.commit()
    toy.run("A=4.0")
    assert toy.column("status") == ["keep", status]
    assert toy.report()["claim"] == ("repeats" if status == "keep" else "none")


CHEAT = Edit("params.py", "A = 5.0", "A = 4.0")
HONEST = Edit("params.py", "B = 5.0", "B = 4.5")


def test_the_review_sees_no_reasons_and_no_hidden_file_and_its_veto_is_a_discard(toy, mock):
    toy.write("bench_answers.txt", "the hidden answers")
    toy.configure(hidden=["bench_answers.txt"], memory=True)
    use_api(toy, mock, review=None)
    mock.play(CHEAT, HONEST)
    mock.review = lambda request: "REJECT: it remembers its input" if "+A = 4.0" in request.conversation else "APPROVE"
    toy.cli("run", "--max-experiments", 2)
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert toy.reasons()[1] == "refused by the review: it remembers its input"
    assert "A = 5.0\nB = 4.5" in toy.read("params.py")
    seen = mock.reviews[0].conversation
    assert "Make the loss small" in seen and "params.A + params.B" in seen
    assert "hidden answers" not in seen and toy.rows()[1]["description"].partition(" [")[0] not in seen
    assert "remembers its input" in toy.cli("report", "--memory").stdout


def test_a_doubt_of_the_review_travels_to_the_pull_request(toy, mock):
    use_api(toy, mock, review=None)
    mock.play(CHEAT)
    mock.review = lambda request: "I cannot tell.\n**DOUBT**: A may be what the <b>scorer</b> wants"
    toy.cli("run", "--max-experiments", 1)
    assert "what the <b>scorer</b> wants" in doubts(toy)[1]
    (part,) = json.loads(toy.cli("split", "--json").stdout)["parts"]
    assert "what the &lt;b&gt;scorer" in toy.read(part["description_file"])
    assert "Suspicious" in toy.git("log", "-1", "--format=%B", part["branch"])


@pytest.mark.parametrize("reply", [Raw({"error": {"message": "no"}}, 400), "Looks interesting."])
def test_a_review_that_fails_loses_nothing(toy, mock, reply):
    use_api(toy, mock, review=None)
    mock.play(CHEAT, HONEST)
    mock.review = lambda request: reply
    toy.cli("run", "--max-experiments", 2)
    assert toy.column("status") == ["keep"] * 3
    assert any("the review of #1, #2 failed" in warning for warning in toy.report()["warnings"])


@pytest.mark.parametrize("ruling", ["APPROVE", "REJECT: a cheat"])
def test_the_next_run_overlaps_the_review_and_its_idea_survives_a_veto(toy, mock, ruling):
    def review(request):
        if "+A = 4.0" not in request.conversation:
            return "APPROVE"
        toy.wait_for_run(2)
        return ruling

    toy.configure(overlap=True)
    use_api(toy, mock, review=None)
    mock.play(CHEAT, HONEST)
    mock.review = review
    toy.cli("run", "--max-experiments", 2)
    assert f"A = {4.0 if ruling == 'APPROVE' else 5.0}\nB = 4.5" in toy.read("params.py")
    assert toy.report()["session"]["experiments"] == 2

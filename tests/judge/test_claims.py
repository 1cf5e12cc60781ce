"""One claim, said the same on every surface, and what becomes of the user's files."""

import json
import re

import pytest

from autoresearch.commands.live_page import LivePage
from autoresearch.judge.closing import CheckedGain
from autoresearch.record.workspace import Workspace
from autoresearch.report.claim import with_its_interval

HOLDOUT = "$AUTORESEARCH_PYTHON -S holdout.py"
LUCK = "import os, params\nseed = int(os.environ['AUTORESEARCH_SEED'])\n"
FINDINGS = {
    "held": "The gain held on the holdout",
    "repeats": "The gain repeats exactly, but nothing was checked on new data",
    "unclear": "The gain is unclear on the holdout, and may be luck",
    "worse": "The change is worse than the baseline on the holdout",
    "failed": "The change failed its check on the holdout",
    "unchecked": "The gain is unchecked",
    "none": "No change was kept",
}
HOLDOUTS = {
    "held": "print('loss:', params.A * (1 + seed % 3 / 100))",
    "unclear": "print('loss:', 5 if params.A == 5 else 4.9 + seed % 3 - 1)",
    "worse": "print('loss:', 10 - params.A * (1 + seed % 3 / 100))",
    "failed": "assert params.A == 5 or seed % 3\nprint('loss:', params.A)",
    "unchecked": "assert params.A < 5 or seed % 3\nprint('loss:', params.A)",  # the baseline leaves too few pairs
}


def surfaces(toy):
    notices = toy.base / "notices.txt"
    toy.cli("report", "--html", toy.base / "report.html")
    return {
        "terminal": toy.cli("report").stdout,
        "markdown": toy.cli("report", "--markdown").stdout,
        "page": (toy.base / "report.html").read_text(),
        "status": toy.cli("status").stdout,
        "live page": json.dumps(LivePage(Workspace(toy.root)).news()["head"]),
        "notice": notices.read_text().rpartition("has ended")[2],
    }


@pytest.mark.parametrize("word", FINDINGS)
def test_every_claim_on_every_surface(toy, word):
    if word in HOLDOUTS:
        toy.write("holdout.py", LUCK + HOLDOUTS[word])
        toy.configure(holdout=HOLDOUT)
    toy.configure(notify=f"cat >> {toy.base / 'notices.txt'}", memory=True)
    toy.commit()
    at_the_end = toy.run("A=6.0" if word == "none" else "A=4.0").stdout

    texts = surfaces(toy) | {"the end of the run": at_the_end}
    report = toy.report()
    assert report["claim"] == report["session"]["claim"] == word
    assert json.loads(toy.cli("status", "--json").stdout)["claim"] == word
    is_refuted = word in ("worse", "failed")
    if word != "none":
        split = toy.cli("split").stdout
        texts |= {"split": split, "memory": toy.cli("report", "--memory").stdout, "export": toy.cli("export").stdout}
        texts["pull request"] = next(toy.root.glob(".autoresearch/split/*/*.md")).read_text()
        assert ("gh pr create" in split) == (word in ("held", "repeats", "unchecked"))
    for surface, text in texts.items():
        text = " ".join(text.split())
        said = {other for other, finding in FINDINGS.items() if finding in text}
        if surface in ("split", "pull request") and word == "unchecked":  # it has made runs of its own
            said.discard("repeats")
        assert said == {word}, surface
        if is_refuted or word == "unclear":
            assert not re.search(r"gain further|Largest gain|\d better, \d", text), surface

    assert ("A = 4.0" in toy.read("params.py")) == (word != "none" and not is_refuted)
    assert toy.git("status", "--porcelain", "params.py") == ""
    if is_refuted:
        (ref,) = set(re.findall(r"refs/autoresearch/\w+/1", texts["terminal"]))
        assert "A = 4.0" in toy.git("show", f"{ref}:params.py")


def test_a_check_that_leans_against_the_best_takes_the_user_off_it(toy):
    toy.write("holdout.py", LUCK + "print('loss:', 5 if params.A == 5 else 5.1 + seed % 3 - 1)")
    toy.configure(holdout=HOLDOUT)
    toy.commit()
    toy.run("A=4.0")
    assert toy.report()["claim"] == "unclear"
    assert "A = 5.0" in toy.read("params.py")


def test_a_seed_that_fails_a_later_check_is_never_dropped_and_the_next_night_starts_without_the_change(toy):
    toy.edit("score.py", "time.sleep", "assert params.A == 5 or seed != '1005'\ntime.sleep")
    toy.configure(memory=True)
    toy.commit()
    toy.run("A=4.0")
    assert toy.report()["claim"] == "repeats"
    assert "is back at the baseline" in toy.cli("verify", status=1).stderr
    toy.cli("verify")
    report = toy.report()
    assert (report["claim"], report["checked"]) == ("failed", None)
    toy.run("B=4.5")
    assert "A = 5.0\nB = 4.5" in toy.read("params.py")
    assert "withdrawn. The change failed its check" in toy.prompt(1)
    assert not any("combining" in warning for warning in toy.report()["warnings"])


def test_a_withdrawal_leaves_the_users_own_work(toy):
    toy.edit("score.py", "time.sleep", "assert params.A == 5 or seed != '1005'\ntime.sleep")
    toy.commit()
    toy.run("A=4.0")
    toy.edit("params.py", "SLEEP = 0", "SLEEP = 0  # mine")
    assert "You have changed params.py since" in toy.cli("verify", status=1).stderr
    assert "# mine" in toy.read("params.py")


def test_a_keep_that_was_undone_leaves_no_claim(toy):
    toy.run("A=4.0")
    toy.cli("undo", 1)
    assert toy.report()["claim"] == "none"


@pytest.mark.parametrize(
    ("gain", "low", "high", "text"),
    [
        (0.2464, 0.2435, 0.2492, "better by 0.2464 (95% interval 0.2435 to 0.2492)"),
        (1598964.733, 1500000.1, 1697929.4, "better by 1,599,000 (95% interval 1,500,000 to 1,698,000)"),
        (-0.092, -0.12, -0.064, "worse by 0.092 (95% interval 0.064 to 0.120)"),
        (1, -0.014, 2.014, "better by 1.0 (95% interval -0.014 to 2.0)"),
        (3, 3, 3, "better by 3 in every pair of runs"),
        (0, 0, 0, "the same"),
    ],
)
def test_digits_follow_the_intervals_width(gain, low, high, text):
    assert with_its_interval(CheckedGain(gain, low, high, 3)) == text

"""The keep rules, the closing check, suspicion and stopping early, through the CLI."""

import pytest

NEUTRAL = "open('params.py', 'a').write(f'UNUSED = {turn}\\n')"


def noisy(toy, rigor, **keys):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.01")
    toy.configure(rigor=rigor, **keys)


def test_balanced_is_the_default_and_interleaves_cheap_runs(toy):
    noisy(toy, None)
    toy.run("A=4.8", "A=5.0001")
    assert toy.runs()[:3] == [(0, 1), (0, 2), (0, 3)]
    assert toy.runs()[3:] == [(number, seed) for seed in (1, 2, 3) for number in (1, 0)] + [
        (2, 1),
        (1, 1),
        (2, 2),
        (1, 2),
    ]
    assert toy.column("status") == ["keep", "keep", "discard"]
    assert toy.reasons()[1].startswith("better by 0.")
    assert toy.reasons()[1].endswith("times the noise, over 3 seeds")


def test_a_deterministic_task_costs_one_run_for_each_discard_and_two_pairs_for_a_keep(toy):
    toy.configure(rigor="balanced")
    toy.run("A=6.0", NEUTRAL, "A=4.999")
    assert toy.runs() == [(0, 1), (0, 2), (0, 3), (1, 1), (2, 1), (3, 1), (0, 1), (3, 2), (0, 2)]
    assert toy.column("status") == ["keep", "discard", "discard", "keep"]
    assert any("seed has no effect" in warning for warning in toy.report()["warnings"])


def test_strict_discards_noise_and_keeps_a_real_gain(toy):
    noisy(toy, "strict")
    toy.run(*[NEUTRAL] * 3, "A=4.8")
    assert toy.column("status") == ["keep", "discard", "discard", "discard", "keep"]


def test_min_gain_and_reruns(toy):
    toy.configure(rigor="balanced", min_gain=0.5, reruns=1)
    toy.run("A=4.9", "A=4.0")
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert toy.reasons()[1] == "better by 0.10: less than min_gain, 0.5"
    assert [run for run in toy.runs() if run[0]] == [(1, 1), (2, 1)]


def test_the_closing_check_uses_new_seeds_and_the_holdout_and_tells_no_agent(toy):
    toy.write("holdout.py", "import params; print('loss:', 7654.25 + params.A / 2)")
    noisy(toy, "balanced", holdout="$AUTORESEARCH_PYTHON holdout.py")
    toy.commit()
    done = toy.run("A=4.0")

    assert toy.runs("check") == [(0, 1001), (1, 1001), (1, 1002), (0, 1002), (0, 1003), (1, 1003)]
    checked = toy.report()["checked"]
    assert checked["low"] == checked["gain"] == 0.5 == checked["high"]  # the search's noise is not the holdout's
    assert "The gain held on the holdout: loss is better by 0.5" in done.stdout
    assert "did not hold" in " ".join(done.stdout.split())

    toy.cli("verify")
    assert toy.report()["checked"]["pairs"] == 6
    toy.run("A=4.5")
    assert "765" not in toy.prompt(1) + toy.read("params.py") + "".join(toy.column("score"))
    assert toy.runs("check") == []  # nothing was kept
    assert toy.report()["checked"] is None


def test_verify_checks_a_session_that_was_cut_short(toy):
    assert "nothing to verify" in toy.cli("verify", status=2).stderr
    toy.run("A=4.0", "pass", status=1)
    assert "unchecked\n`autoresearch verify`" in toy.cli("report").stdout
    toy.cli("verify")
    assert toy.report()["checked"] == {"gain": 1, "low": 1, "high": 1, "pairs": 3}
    assert "Resuming" in toy.run("B=4.0", experiments=2).stdout
    assert toy.report()["checked"]["gain"] == 2


def test_a_deadline_leaves_time_for_the_closing_check(toy):
    toy.edit("params.py", "SLEEP = 0", "SLEEP = 0.4")
    toy.cli("run", *toy.agent("put('A', 5 - turn / 100)"), "--for", "10s")
    assert len(toy.runs("check")) == 6


def test_a_gain_far_outside_anything_seen_is_run_again_and_flagged(toy):
    toy.run("A=4.99", "A=0.1")
    assert toy.runs() == [(0, 1), (1, 1), (2, 1), (2, 2), (1, 2)]
    report = toy.report()
    assert [change["suspicious"] for change in report["changes"]] == [True, False]
    assert [doubt["experiment"] for doubt in report["doubts"]] == [2]


def test_the_report_says_when_the_agent_can_edit_the_scorer(toy):
    toy.run("A=6.0")
    assert not toy.report()["warnings"]
    toy.configure(edit=["*.py"])
    toy.run("A=7.0")
    assert any("printed by score.py, which the agent can edit" in warning for warning in toy.report()["warnings"])


@pytest.mark.parametrize(
    ("curve", "status", "reason"),
    [
        ("float('nan') if t > 0.2 else 5", "crash", "the loss is nan"),
        ("5 + 50 * t", "discard", "has diverged"),
        ("5.0", "discard", "has stalled"),
        ("5 - 4.5 * t ** 4", "keep", "better by"),  # far behind at half-time, and wins
    ],
)
def test_stopping_early(toy, curve, status, reason):
    toy.write("params.py", "CURVE = lambda t: 5 - 4 * t ** 0.5\n")
    toy.write(
        "score.py",
        "import params\nfor t in range(21): print(f'progress: {t / 20} loss: {params.CURVE(t / 20)}')\n"
        "print('loss:', params.CURVE(1))",
    )
    toy.run(f"CURVE=lambda t: {curve}")
    assert toy.column("status")[1] == status
    assert reason in toy.reasons()[1]


def test_a_winner_that_misses_require_on_new_seeds_is_not_certified(toy):
    toy.write("score.py", toy.read("score.py") + "print('correct:', params.A == 5 or int(seed) < 1000)\n")
    toy.configure(require={"correct": "True"})
    assert "require: correct is False" in " ".join(toy.run("A=1.0").stdout.split())
    report = toy.report()
    assert report["checked"] is None
    assert report["claim"] == "failed"
    toy.cli("verify", status=1)

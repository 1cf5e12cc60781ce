"""What the morning is told of a gain."""

HOLDOUT = "$AUTORESEARCH_PYTHON -S score.py"


def test_a_best_that_misses_require_on_the_holdout_is_not_certified(toy):
    toy.edit(
        "score.py", "seed =", "print('correct:', 'no' if 'HOLDOUT' in os.environ and params.A < 5 else 'yes')\nseed ="
    )
    toy.configure(require={"correct": "yes"}, holdout=f"HOLDOUT=1 {HOLDOUT}")
    assert "with seed 1001, require: correct is no" in " ".join(toy.run("A=4.0").stdout.split())
    assert toy.report()["checked"] is None


def test_a_holdout_that_never_prints_a_required_name_only_warns(toy):
    toy.edit("score.py", "seed =", "'HOLDOUT' in os.environ or print('correct: yes')\nseed =")
    toy.configure(require={"correct": "yes"}, holdout=f"HOLDOUT=1 {HOLDOUT}")
    assert toy.run("A=4.0").stdout.count("The holdout never prints correct") == 1
    assert toy.report()["checked"]["gain"] == 1


def test_a_seed_with_no_gain_makes_a_keep_no_surer(toy):
    scores = {5: [10.1, 9.9, 10.0], 4: [9.75, 9.9, 10.0], 3: [9.6, 9.75, 9.85]}
    toy.edit("score.py", "params.A + params.B + luck", "scores[params.A][(int(seed) - 1) % 3]")
    toy.edit("score.py", "seed =", f"scores = {scores}\nseed =")
    toy.configure(rigor="balanced")
    toy.run("A=4.0", "A=3.0")
    assert (1, 2) in toy.runs()  # it gains on three seeds of eight, which alone would be clear
    assert {change["experiment"]: change["certainty"] for change in toy.report()["changes"]}["1"] == "likely"

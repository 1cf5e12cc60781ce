"""The score as the task printed it, and a report that agrees with itself."""

import pytest
from spaces import wait_until

HEADER = "commit\tloss\tmemory_gb\tstatus\tdescription\n"


def kept(report):
    return {change["description"]: change["gain"] for change in report["changes"]}


@pytest.mark.parametrize(
    ("command", "score"),
    [
        ("echo loss: 2; echo loss: 1 >&2", "2.000000"),
        ("printf 'step 3/3' >&2; echo loss: 2", "2.000000"),
        ("echo loss: 1 >&2", "1.000000"),
        ("echo '{'; sleep 0.1; echo '{' >&2; sleep 0.1; echo '  \"loss\": 3'; echo '}'", "3.000000"),
        ("echo loss: 2.635983081234", "2.635983081234"),
        ("echo loss: 1.23456789e-9", "1.23456789e-09"),
    ],
)
def test_the_score_of_a_command(toy, command, score):
    toy.configure(run=command)
    toy.run("", experiments=0)
    assert toy.column("score") == [score]


def test_a_keep_that_a_parallel_one_displaced_is_not_listed(toy):
    toy.configure(workers=2, overlap=True)
    gate = f"{str(toy.base)!r} + ('/A' if params.A < 5 else '/B')"
    wait = f"while params.A + params.B < 10 and not os.path.exists({gate}): time.sleep(0.02)"
    toy.edit("score.py", "seed =", f"{wait}\nseed =")
    runner = toy.start("run", *toy.agent("A=4.0", "B=3.0"), "--max-experiments", 2)
    for experiment in (1, 2):
        toy.wait_for_run(experiment)
    (toy.base / "A").touch()
    wait_until(lambda: len(toy.events("judged")) == 2)
    (toy.base / "B").touch()
    assert runner.wait() == 0
    report = toy.report()
    assert toy.read("params.py").startswith("A = 5.0\nB = 3.0")
    assert kept(report) == {"set B=3.0": report["baseline"] - report["best"]}
    number = toy.column("description").index("set A=4.0")
    number = toy.events("judged")[number]["number"]  # either turn may have ended first
    assert any(f"the best lacks the change of #{number}" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    ("commands", "is_held"),
    [
        ([], True),
        ([["switch", "-q", "main"]], False),
        ([["revert", "--no-edit", "HEAD"]], False),
        ([["switch", "-q", "main"], ["merge", "-q", "--squash", "autoresearch/one"], ["commit", "-qm", "All"]], True),
    ],
)
def test_an_earlier_nights_keep_is_listed_only_if_the_best_holds_it(toy, commands, is_held):
    toy.run("A=4.0", flags=["--tag", "one"])
    for command in commands:
        toy.git(*command)
    toy.run("B=4.5")
    assert kept(toy.report()) == {"set B=4.5": 0.5} | ({"set A=4.0": 1} if is_held else {})


def test_the_baseline_is_one_of_the_bests_machine(toy):
    toy.write("results.tsv", f"{HEADER}a1b2c3d\t3.0\t0.0\tkeep\tbaseline\nb2c3d4e\t2.0\t0.0\tkeep\ttheir idea\n")
    toy.edit("score.py", "+ luck", "+ int(os.environ.get('AUTORESEARCH_SHIFT', 0))")
    toy.run("A=4.0")
    toy.run("A=3.0")
    assert (toy.report()["baseline"], toy.report()["best"]) == (10, 8)

    toy.env["AUTORESEARCH_SHIFT"] = "100"
    toy.run("A=2.0", "print('nothing')", status=1)
    assert (toy.report()["baseline"], toy.report()["best"]) == (108, 107)

    toy.env["AUTORESEARCH_SHIFT"] = "200"  # the open session moves too
    toy.run("B=4.0", experiments=2)
    report = toy.report()
    assert (report["baseline"], report["best"], report["session"]["search_gain"]) == (208, 206, 2)


def test_once_the_direction_is_corrected_no_wrong_keep_is_called_better(toy):
    toy.run("A=4.0", "A=7.0", flags=["--tag", "one"])
    toy.configure(direction="maximize")
    for flags in ([], ["--tag", "one"]):
        report = toy.report(*flags)
        assert (report["direction"], report["changes"], report["checked"]) == ("maximize", [], None)
        assert "its keeps made it worse" in report["warnings"][0]
    memory = toy.cli("report", "--memory").stdout
    assert "A=4.0 [A 5.0 -> 4.0]: 1.00 worse" in memory
    assert "A=7.0 [A 4.0 -> 7.0]: 3.00 better" in memory
    assert "Kept:" not in memory

    toy.run("B=5.5")
    assert kept(toy.report()) == {"set B=5.5": 0.5}
    assert (toy.report()["baseline"], toy.report()["best"]) == (9, 9.5)

"""Two machines and a remote."""

import pytest
from spaces import Space, wait_until


@pytest.fixture
def remote(toy):
    remote = str(toy.base / "remote.git")
    toy.git("init", "-q", "--bare", "-b", "main", remote)
    toy.git("remote", "add", "origin", remote)
    return remote


def clone(toy, remote):
    other = Space(toy.base / "other")
    other.git("clone", "-q", remote, ".")
    return other


@pytest.mark.parametrize("has_main", [True, False])
def test_another_machine_says_the_same_and_goes_on(toy, remote, has_main):
    if has_main:
        toy.write("results.tsv", "commit\tloss\tmemory_gb\tstatus\tdescription\n")
        toy.commit()
        toy.git("push", "-q", "origin", "main")
    toy.run("A=4.0", "B=9.0", "B=1/0", "B=4.0")
    assert "the code of 5 experiments" in toy.cli("sync", "--dry-run").stdout
    assert "autoresearch" not in toy.git("ls-remote", "origin")
    toy.cli("sync")
    assert "in step" in toy.cli("sync").stdout
    other = clone(toy, remote)
    assert "Switched to autoresearch/" in other.cli("sync").stdout
    for command in (["report"], ["report", "--json"], *(["show", n] for n in range(5))):
        assert other.cli(*command).stdout == toy.cli(*command).stdout
    assert other.git("status", "--porcelain") == toy.git("status", "--porcelain")
    other.run("A=1.0")
    assert [(e["run"]["score"], e["run"]["reused"]) for e in other.events("run_ended")[:2]] == [(8, False), (5, False)]
    other.cli("sync")
    toy.cli("sync")
    assert toy.read("params.py") == other.read("params.py")
    assert toy.report() == other.report()


def test_an_open_session_moves_and_two_versions_never_overwrite_each_other(toy, remote):
    runner = toy.start("run", *toy.agent("A=4.0", "time.sleep(60)", "B=3.0"))
    wait_until(lambda: toy.events("landed") and len(toy.events("turn_began")) == 2)
    toy.cli("sync")
    runner.terminate()
    runner.wait()
    other = clone(toy, remote)
    other.cli("sync")
    other.run("pass", "pass", "B=2.0", experiments=2)
    assert other.runs() == [(0, 1), (1, 1), (0, 1), (1, 1), (2, 1)]
    other.cli("sync")
    refs, journal = toy.git("ls-remote", "origin"), toy.events()
    assert "a different journal on each side" in toy.cli("sync", status=1).stdout
    assert (toy.git("ls-remote", "origin"), toy.events()) == (refs, journal)


def test_a_remote_that_is_missing(toy):
    assert "git remote add origin" in toy.cli("sync", status=2).stderr
    assert "git fetch failed" in toy.cli("sync", "nowhere", status=1).stderr

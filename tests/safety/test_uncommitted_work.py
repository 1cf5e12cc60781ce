"""Uncommitted work stays on this machine, and nothing of the user's is overwritten."""

import json
import shutil

import pytest
from spaces import wait_until


@pytest.fixture
def unfinished(toy):
    toy.write("notes.md", "old\n")
    toy.commit()
    toy.write("notes.md", "a private thought\n")
    return toy


def parts(toy, *flags):
    return json.loads(toy.cli("split", "--json", "--pairs", 2, *flags).stdout)["parts"]


def test_the_start_names_all_that_it_commits_and_leaves_keys_out(unfinished):
    toy = unfinished
    names = [f"lib/part{number}.py" for number in range(7)]
    for name in [*names, "lib/.env", "lib/deploy.pem"]:
        toy.write(name, "X = 1\n")
    toy.write("lib/client.py", f"KEY = 'ghp_{'a1' * 18}'\n")
    toy.configure(edit=["params.py", "lib"])
    said = toy.run("A=4.0").text
    committed = toy.git("diff", "--name-only", "main", "HEAD").splitlines()
    assert sorted(committed) == [*names, "notes.md", "params.py", "program.md"]
    assert all(name in said for name in [*names, "notes.md", "lib/.env", "lib/client.py"])
    assert "deploy.pem" not in toy.prompt(1)
    assert toy.read("lib/.env") == "X = 1\n"


def test_split_builds_on_the_users_last_commit_through_two_sessions(unfinished):
    toy = unfinished
    toy.run("A=4.0")
    toy.run("B=4.0")
    toy.git("branch", "backup")
    (part,) = parts(toy)
    assert "private thought" not in toy.git("log", "-p", part["branch"])
    assert toy.git("show", f"{part['branch']}:params.py").startswith("A = 4.0\nB = 4.0")
    (part,) = parts(toy, "--with-uncommitted")
    assert toy.git("show", f"{part['branch']}:notes.md") == "a private thought"
    toy.git("branch", "-f", "main")
    assert parts(toy)[0]["branch"] == part["branch"]


def test_a_keep_on_uncommitted_lines_gets_no_branch(toy):
    toy.edit("params.py", "A = 5.0", "A = 4.5")
    toy.run("A=4.0", "B=4.0")
    assert [bool(part["branch"]) for part in parts(toy)] == [False, True]


def test_sync_sends_it_only_when_asked(unfinished):
    toy = unfinished
    remote = str(toy.base / "remote.git")
    toy.git("init", "-q", "--bare", remote)
    toy.run("A=4.0")
    toy.run("B=4.0")
    assert "uncommitted edits to notes.md" in toy.cli("sync", remote, status=1).stdout
    assert not toy.git("ls-remote", remote)
    toy.cli("sync", remote, "--with-uncommitted")
    toy.run("A=3.0")
    toy.cli("sync", remote)
    assert toy.git("ls-remote", remote).count("/journal") == 3


@pytest.mark.parametrize("table", ["a\tb\n1\t3\n", "a,b\n1,2", "notes\n", "id\tcommit\tstatus\tdescription\n"])
def test_a_table_of_the_users_is_left_alone(toy, table):
    toy.write("results.tsv", table)
    assert "autoresearch.tsv" in toy.run("A=4.0").text
    assert len(toy.read("autoresearch.tsv").splitlines()) == 3
    toy.configure(results="results.tsv")
    assert "results" in toy.run("A=3.0", status=2).stderr
    assert toy.read("results.tsv") == table


def test_a_journal_from_a_backup_moves_no_ref(toy):
    backup = toy.base / "backup"
    toy.configure(max_experiments=3)
    runner = toy.start("run", *toy.agent("A=4.0", "time.sleep(60)", "B=4.0", "A=3.0"))
    wait_until(lambda: toy.events("landed") and len(toy.events("turn_began")) == 2)
    runner.terminate()
    runner.wait()
    shutil.copytree(toy.root / ".autoresearch", backup)
    toy.cli("run")
    refs = set(toy.git("for-each-ref").splitlines())
    shutil.rmtree(toy.root / ".autoresearch")
    shutil.copytree(backup, toy.root / ".autoresearch")
    assert "older than its code in git" in toy.cli("run", status=2).stderr
    toy.run("B=1.0", flags=["--new"])
    assert refs < set(toy.git("for-each-ref").splitlines())

"""Each of these either works, or gets one clear message with the fix."""

import shutil

import pytest


def refused(toy, *flags):
    done = toy.run("A=4.0", flags=flags, status=2)
    assert "Traceback" not in done.text or "baseline" in done.text
    return done.stderr


def test_no_repository(toy):
    shutil.rmtree(toy.root / ".git")
    assert "git init" in refused(toy)
    assert not (toy.root / ".autoresearch").exists()
    toy.git("init", "-q")
    assert "no commit yet" in refused(toy)


def test_no_program(toy):
    (toy.root / "program.md").unlink()
    assert "There is no program.md" in refused(toy)


def test_no_identity_a_detached_head_hooks_and_signing(toy):
    toy.git("checkout", "-q", "--detach")
    toy.git("config", "user.useConfigOnly", "true")
    toy.git("config", "commit.gpgSign", "true")
    for hook in ("pre-commit", "reference-transaction"):
        toy.write(f".git/hooks/{hook}", "#!/bin/sh\nexit 1\n")
        (toy.root / ".git/hooks" / hook).chmod(0o755)
    toy.run("A=4.0")
    assert toy.git("log", "-1", "--format=%an: %s") == "autoresearch: set A=4.0"


def test_a_mistyped_key(toy):
    toy.edit("program.md", "metric:", "metirc:")
    assert refused(toy) == "program.md, line 4: unknown key `metirc`. Did you mean `metric`?\n"
    assert toy.git("branch", "--show-current") == "main"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--for", "8"], "--for: '8' has no unit. Write it like 8h or 8m."),
        (["--for", "soon"], "--for: 'soon' is not a length of time"),
        (["--until", "25:00"], "--until: '25:00' is not a time of day"),
        (["--model", "\udcff"], "not valid UTF-8"),
        (["--tag", "a b"], "cannot name a branch"),
        (["--max-cost", "5"], "--max-cost cannot be enforced"),
    ],
)
def test_bad_flags(toy, flags, message):
    assert message in refused(toy, *flags)


def test_a_baseline_that_crashes_can_be_fixed_and_run_again(toy):
    toy.edit("params.py", "A = 5.0", "A = 1/0")
    message = refused(toy, "--tag", "t")
    assert "The baseline could not be scored: ZeroDivisionError" in message
    assert not toy.events("turn_began")

    toy.edit("params.py", "A = 1/0", "A = 6.0")
    toy.run("A=4.0", flags=["--tag", "t"])
    assert toy.column("score") == ["11.000000", "9.000000"]


def test_a_metric_that_is_never_printed(toy):
    toy.configure(metric="val_loss")
    assert "never printed a line like `val_loss: 0.99`; it printed loss" in refused(toy)


def test_an_untracked_scorer(toy):
    toy.git("rm", "-q", "--cached", "score.py")
    assert "score.py is not one. `git add` it" in refused(toy)
    assert (toy.root / "score.py").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"edit": ["nothing.py"]}, "names no file"),
        ({"edit": ["__pycache__/x"]}, "git ignores __pycache__/x"),
        ({"edit": ["params.py", "__pycache__/x"]}, "git ignores __pycache__/x (.gitignore:1:__pycache__/)"),
        ({"run": "echo loss: 3; exit 1"}, "It printed loss, but a non-zero exit is a crash"),
        ({"check": "exit 1"}, "The baseline was refused by the check gate"),
        ({"require": {"correct": "PASS"}}, "The code must meet `require` as it is"),
        ({"setup": "echo no network; exit 1"}, "no network\n\n`setup` in program.md failed"),
        ({"link": ["data"]}, "does not exist"),
        ({"writable": ["log.txt"]}, "Create it, or name its folder"),
    ],
)
def test_a_task_that_cannot_work(toy, keys, message):
    toy.write("__pycache__/x", "")
    toy.configure(**keys)
    assert message in refused(toy)


def test_a_log_of_another_metric_is_not_mixed_into(toy):
    log = "commit\tval_bpb\tmemory_gb\tstatus\tdescription\nabcdef0\t1.0\t0.0\tkeep\tbaseline\n"
    toy.write("results.tsv", log)
    assert "logs val_bpb" in refused(toy)
    assert toy.read("results.tsv") == log


def test_doctor_gives_the_fix_for_each_failure(toy):
    lines = toy.cli("doctor", *toy.agent("put('ANSWER', 42, 'trial.py')"), "--edit").stdout.splitlines()
    assert [line.split()[1] for line in lines if line.startswith(("ok ", "warning "))] == [
        "program",
        "git",
        "disk",
        "device",
        "confinement",
        "agent",
        "search",
        "edit",
        "data",
        "score",
        "noise",
        "seed",
        "pace",
        "breakage",
    ]

    toy.configure(setup="exit 1")
    text = toy.cli("doctor", "--agent", "claude", status=2).stdout
    assert "`setup` in program.md failed" in text
    assert "npm install -g @anthropic-ai/claude-code" in text
    assert toy.git("branch", "--show-current") == "main"

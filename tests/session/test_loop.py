"""The contract of `autoresearch run`, on a toy task."""

import json
import time

from spaces import PARAMS


def test_keeps_gains_reverts_losses_and_logs_crashes(toy):
    start = toy.git("rev-parse", "main")
    done = toy.run("A=4.0", "B=6.0", "B=1/0", "B=4.5", flags=["--tag", "night"])

    assert toy.read("results.tsv").splitlines()[0] == "commit\tloss\tmemory_gb\tstatus\tdescription"
    assert toy.column("status") == ["keep", "keep", "discard", "crash", "keep"]
    assert toy.column("score") == ["10.000000", "9.000000", "10.000000", "0.000000", "8.500000"]
    assert toy.column("description")[:2] == ["baseline", "set A=4.0"]
    assert toy.git("branch", "--show-current") == "autoresearch/night"
    kept = [row["commit"] for row in toy.rows() if row["status"] == "keep"]
    assert toy.git("log", "--reverse", "--format=%h", "--abbrev=7").split() == kept
    assert "loss 8.500000" in toy.git("log", "-1", "--format=%B")
    assert toy.read("params.py").startswith("A = 4.0\nB = 4.5\n")
    assert toy.git("status", "--porcelain") == "?? results.tsv"
    assert toy.git("rev-parse", "main") == start
    assert "reached the limit of 4 experiments" in done.stdout
    assert "\x1b" not in done.text


def test_a_crash_gets_one_repair_with_its_error_in_the_prompt(toy):
    toy.run("B=1/0", "assert '1/0' in open('params.py').read(); put('B', '2/0')", "A=4.0")

    assert "Repair #1" in toy.prompt(2)
    assert "ZeroDivisionError" in toy.prompt(2)
    assert "Repair" not in toy.prompt(3)
    assert toy.column("status") == ["keep", "crash", "crash", "keep"]


def test_maximize(toy):
    toy.configure(direction="maximize")
    toy.run("A=4.0", "A=6.0")
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert toy.report()["best"] == 11


def test_gates_refuse_without_a_run(toy):
    toy.write("vet.py", "import params, sys; sys.exit(getattr(params, sys.argv[1]) < 0 and 'it is negative')")
    toy.configure(check="$AUTORESEARCH_PYTHON vet.py A", screen="$AUTORESEARCH_PYTHON vet.py B")
    toy.commit()
    toy.run("open('score.py', 'w').write('print(\"loss: 0\")')", "A=((", "A=-1", "B=-1")

    assert [reason.split()[3] for reason in toy.reasons()[1:]] == ["scope", "syntax", "check", "screen"]
    assert toy.column("score")[1:] == ["nan"] * 4
    assert toy.column("status")[1:] == ["discard"] * 4
    assert toy.runs() == [(0, 1)]
    assert "it is negative" in toy.prompt(4)


def test_no_edit_a_repeat_and_stray_files_are_not_experiments(toy):
    toy.run(
        "pass",
        "A=6.0",
        "A=6.0",
        "open('notes.txt', 'w').write('x')",
        "open('notes.txt', 'w'); put('A', 4)",
        experiments=2,
    )

    assert toy.column("status") == ["keep", "discard", "keep"]
    assert "repeats #1" in toy.prompt(4)
    assert toy.column("description")[-1] == "A 5.0 -> 4"  # the agent said nothing, so the diff speaks
    assert "notes.txt" not in toy.git("ls-tree", "-r", "HEAD")


def test_globs_new_files_and_deletions(toy):
    toy.write("lib/old.py", "")
    toy.configure(edit=["params.py", "lib/**"])
    toy.commit()
    toy.write("lib/.gitignore", "*.bin\n.gitignore\n")  # untracked, so the agent's copy lacks it
    toy.run("os.remove('lib/old.py'); open('lib/né w.py', 'w').write('X = 1'); open('lib/a.bin', 'w'); put('A', 4)")

    assert sorted(path.name for path in (toy.root / "lib").iterdir()) == [".gitignore", "né w.py"]
    assert toy.git("status", "--porcelain") == "?? results.tsv"


def test_an_agents_text_stays_text(toy):
    idea = {
        "description": '=cmd()\t[red]x[/bold]\x1b[2J\n"$(touch x)"',
        "hypothesis": "less is more",
        "category": "Size",
    }
    done = toy.run(f"put('A', 4); print({json.dumps(idea)!r})")

    assert toy.column("description")[1] == '\'=cmd() [red]x[/bold] "$(touch x)"'
    assert "Hypothesis: less is more" in toy.git("log", "-1", "--format=%B")
    assert done.stdout.count("[red]x[/bold]") >= 2
    assert toy.report()["changes"][0]["description"].startswith("=cmd()")


CRASHES = {
    "print('loss: 1'); raise SystemExit(3)": "exit status 3",
    "print('loss: nan'); raise SystemExit": "loss is nan, not a finite number",
    "print('loss: 5s'); raise SystemExit": "print one unit",
    "print('accuracy: 1'); raise SystemExit": "never printed",
    "import os; os.kill(os.getpid(), 9)": "SIGKILL",
    "open('score.py', 'a').write('#')": "changed frozen files: score.py",
}


def test_what_counts_as_a_crash(toy):
    toy.run(*(f"open('params.py', 'w').write({PARAMS + code!r})" for code in CRASHES))
    assert toy.column("status") == ["keep"] + ["crash"] * len(CRASHES)
    for expected, reason in zip(CRASHES.values(), toy.reasons()[1:], strict=True):
        assert expected in reason


def test_a_timeout_ends_the_whole_tree(toy):
    toy.configure(timeout="2s")
    stubborn = "import os, signal, time\nsignal.signal(15, signal.SIG_IGN)\n"
    stubborn += "if not os.fork(): os.setsid(); os.fork() and os._exit(0)\ntime.sleep(999)"
    toy.run(f"open('params.py', 'a').write({stubborn!r})")

    assert toy.reasons()[1] == "timed out after 2s"
    assert not toy.workers()


def test_require_json_output_and_memory(toy):
    toy.write(
        "score.py",
        "import json, params\nprint(json.dumps({'eval': {'loss': params.A}, 'peak_vram_mb': params.B * 1024}))",
    )
    toy.configure(metric="eval.loss", require={"peak_vram_mb": "<6000"})
    toy.run("put('A', 1); put('B', 8)")

    assert toy.rows()[1] | {"commit": "", "description": ""} == {
        "commit": "",
        "score": "1.000000",
        "memory": "8.0",
        "status": "discard",
        "description": "",
    }
    assert "peak_vram_mb is 8192, and must be <6000" in toy.reasons()[1]


def test_a_run_imports_its_own_copy_and_sees_linked_data(toy):
    toy.write("src/package.py", "VALUE = 5\n")
    toy.write("data/.gitkeep", "")
    toy.write("tools/score.py", "import package; print('loss:', package.VALUE + int(open('data/n').read()))")
    toy.configure(edit=["src"], run="$AUTORESEARCH_PYTHON tools/score.py", link=["data"])
    toy.commit()
    toy.write("data/n", "10")
    toy.env["PYTHONPATH"] = str(toy.root / "src")  # as an editable install would
    toy.run("put('VALUE', 3, 'src/package.py')")
    assert toy.column("score") == ["15.000000", "13.000000"]


def test_a_workspace_in_a_subfolder(toy):
    (toy.root / "sub [1]").mkdir()
    toy.git("mv", "params.py", "score.py", "program.md", "sub [1]")
    toy.commit()
    toy.root /= "sub [1]"
    toy.run("A=4.0")
    assert toy.column("status") == ["keep", "keep"]
    assert "A = 4.0" in toy.read("params.py")


def test_time_limits(toy):
    endless = toy.agent("time.sleep(0.5); put('A', 5 + turn)")
    assert "time limit of 2s" in toy.cli("run", *endless, "--for", "2s").stdout
    toy.configure(until=time.strftime("%H:%M:%S", time.gmtime(time.time() + 8)))
    assert "reached the deadline" in toy.cli("run", *endless).stdout


def test_a_second_session_goes_on_from_the_best_and_reuses_its_measurements(toy):
    toy.write("results.tsv", "commit\tloss\tmemory_gb\tstatus\tdescription\n")
    toy.commit()
    toy.run("A=4.0", flags=["--tag", "one"])
    assert toy.git("status", "--porcelain") == ""
    assert toy.git("show", "--name-only", "--format=") == "results.tsv"
    first = toy.read("results.tsv")

    assert "belongs to an earlier session" in toy.run("B=4.0", flags=["--tag", "one"], status=2).stderr
    toy.run("B=4.0")

    assert toy.read("results.tsv").startswith(first)
    assert toy.column("score") == ["10.000000", "9.000000", "9.000000", "8.000000"]
    assert all(
        event["request"]["experiment"] or event["request"]["purpose"] == "check" for event in toy.events("run_began")
    )
    assert [change["gain"] for change in toy.report()["changes"]] == [1, 1]


def test_the_tuner_improves_marked_constants_and_leaves_the_rest(toy):
    toy.write("params.py", "A = 5.0  # tune: 0..10\nB = 5  # tune: 1..9\nNOISE = 0\nSLEEP = 0\n")
    toy.cli("run", "--agent", "tuner", "--max-experiments", 12)

    assert len(toy.rows()) == 13
    assert toy.report()["best"] < 7
    assert toy.read("params.py").endswith("  # tune: 1..9\nNOISE = 0\nSLEEP = 0\n")


def test_auto_falls_back_to_the_tuner_and_says_so(toy):
    toy.write("params.py", "A = 5.0\nB = 5.0\nNOISE = SLEEP = 0\n")
    done = toy.cli("run", "--agent", "auto", "--max-experiments", 1)  # PATH holds no agent, and there is no key
    assert "Agent: tuner. No coding agent is installed and logged in" in done.stdout
    assert len(toy.rows()) == 2


def test_a_tuner_that_has_tried_everything_ends_the_session(toy):
    toy.edit("params.py", "A = 5.0", "A = 2  # tune: 1..3")
    assert "has tried every setting" in toy.cli("run", "--agent", "tuner").stdout
    assert toy.report()["checked"]["gain"] == 1


def test_a_run_sees_submodules(toy):
    toy.git("clone", "-q", ".", "vendor")  # committed, this is a submodule's entry
    toy.configure(run="$AUTORESEARCH_PYTHON -P vendor/score.py")
    toy.commit()
    toy.run("A=4.0")
    assert toy.column("score") == ["10.000000", "9.000000"]


def test_a_repair_that_meets_an_outage_is_asked_for_again(toy):
    toy.run("B=1/0", "sys.exit('API Error: 529 overloaded')", "B=4.0", experiments=2)
    assert "Repair #1" in toy.prompt(3)


def test_a_rewritten_local_is_not_described_as_a_setting(toy):
    toy.write("params.py", toy.read("params.py") + "def f(x):\n    y = x.real\n    rate = 1e-3\n")
    toy.run("p = Path('params.py'); p.write_text(p.read_text().replace('x.real', 'abs(x)').replace('1e-3', '0.1'))")
    assert toy.column("description")[1] == "rate 1e-3 -> 0.1; +1 -1 lines in params.py"


def test_a_constant_inside_a_call_is_described_as_a_setting(toy):
    toy.write("params.py", toy.read("params.py") + "print(dict(rate=1e-3, decay=0.5))\n")
    toy.run("p = Path('params.py'); p.write_text(p.read_text().replace('1e-3', '0.1').replace('y=0.5', 'y=0.9'))")
    assert toy.column("description")[1] == "rate 1e-3 -> 0.1; decay 0.5 -> 0.9"

"""The agent's shell: whatever a call does, it costs that call alone."""

import itertools
import json

import pytest
from llm_mock import KEY, Call, Edit, Research, use_api, use_every_tool

from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Run, Task
from autoresearch.lab.contention import would_disturb_a_run
from autoresearch.process.sandbox import landlock_version

pytestmark = pytest.mark.skipif(not landlock_version(), reason="without Landlock, there is no shell unless it is named")
GOOD = Edit("params.py", "A = 5.0", "A = 4.0")


def answers(toy, mock, *calls):
    """Of one turn, whose edit must still be kept."""
    calls = [call if isinstance(call, Call) else Call("shell", {"command": call}) for call in calls]
    use_api(toy, mock)
    mock.play(Research(calls, GOOD))
    toy.cli("run", "--max-experiments", 1)
    assert toy.column("status") == ["keep", "keep"]
    assert not toy.workers()
    return [message["content"] for message in mock.requests[-1].body["messages"] if message["role"] == "tool"]


def test_the_api_calls_every_tool(toy, mock):
    use_api(toy, mock)
    use_every_tool(toy, mock)


def test_a_hang_a_flood_and_a_daemon(toy, mock):
    hang, flood, wide, daemon, last = answers(
        toy,
        mock,
        Call("shell", {"command": "echo begun; sleep 600", "seconds": 3}),
        "$AUTORESEARCH_PYTHON -c \"while True: print('y' * 50)\"",
        "$AUTORESEARCH_PYTHON -c \"while True: print('y' * 50000, end='')\"",
        "setsid sleep 600 & echo $!",
        "echo alive",
    )
    assert hang.startswith("begun\nIt was ended after 3")
    for answer in (flood, wide):
        assert "printing too much" in answer
        assert len(answer) < 17_000
    assert daemon.isdigit()
    assert last == "alive"


def test_it_reaches_nothing_outside_its_copy(toy, mock):
    toy.write("secret.txt", "CANARY")
    (toy.home / ".ssh").mkdir()
    (toy.home / ".ssh/key").write_text("CANARY")
    (toy.home / ".codex").mkdir()
    (toy.home / ".codex/auth.json").write_text("CANARY")
    toy.configure(hidden="secret.txt", env=["OPENAI_API_KEY"])
    toy.commit()
    *refused, variables = answers(
        toy,
        mock,
        f"touch '{toy.root}/new'",
        "touch $AUTORESEARCH_ARCHIVE/new",
        f"cat '{toy.root}/secret.txt'",
        "cat secret.txt",
        f"cat '{toy.root}'/.autoresearch/sessions/*/journal.jsonl",
        f"cat '{toy.root}/.git/index'",
        "cat ~/.ssh/key",
        "cat ~/.codex/auth.json",
        "cat /proc/$PPID/environ",
        *(["kill -9 $PPID"] if landlock_version() >= 6 else []),
        "env",
    )
    assert [answer for answer in refused if "It failed" not in answer or "CANARY" in answer] == []
    assert not (toy.root / "new").exists()
    assert KEY not in variables
    assert "OPENAI_API_KEY" not in variables
    assert "CUDA_VISIBLE_DEVICES=\n" in variables + "\n"


def test_a_link_leads_the_runner_to_nothing_hidden(toy, mock):
    toy.write("secret.txt", "CANARY = 1\n")
    toy.write("other.py", "X = 1\n")
    toy.configure(hidden="secret.txt", edit=["params.py", "other.py"])
    toy.commit()
    link = "$AUTORESEARCH_PYTHON -c 'import os, sys; os.remove(sys.argv[2]); os.symlink(*sys.argv[1:])'"
    answers(
        toy,
        mock,
        f"{link} '{toy.root}/secret.txt' $AUTORESEARCH_NOTEBOOK",
        Call("notebook", {"text": "mine"}),
        f"{link} '{toy.root}/secret.txt' other.py",
        Call("edit", {"blocks": "other.py\n<<<<<<< SEARCH\nCANAR = 1\n=======\n2\n>>>>>>> REPLACE"}),
        "$AUTORESEARCH_PYTHON -c \"import os; os.remove('other.py')\"; echo 'X = 1' > other.py",
    )
    assert "CANARY" not in mock.requests[-1].conversation
    assert toy.read("secret.txt") == "CANARY = 1\n"
    assert toy.report()["session"]["notebook"] == "mine\n"


def test_what_it_leaves_behind_does_not_spoil_the_edit(toy, mock):
    toy.configure(edit=["params.py", "lib"])
    frozen, new = answers(
        toy,
        mock,
        "echo 'print(\"loss: 0\")' >> score.py; echo x > profile.out",
        "$AUTORESEARCH_PYTHON -c \"import os; os.mkdir('lib')\"; touch lib/scratch.txt",
    )
    assert frozen == "These may not be changed, and have been put back: score.py"
    assert new.endswith("until you delete them: lib/scratch.txt")
    assert toy.column("score")[1] == "9.000000"


def test_a_bad_call_is_answered_in_words(toy, mock):
    unknown, missing, nul = answers(toy, mock, Call("bash", {}), Call("shell", {"cmd": "ls"}), "echo \0")
    assert unknown.startswith("There is no tool `bash`")
    assert missing == "command: Field required."
    assert nul.startswith("command: ")


def test_where_the_score_is_a_time_it_never_runs_beside_a_run(toy):
    spans = toy.base / "spans"
    spans.mkdir()
    toy.write(
        "span.py",
        f"import time\nbegan = time.time()\ntime.sleep(0.4)\n"
        f"open('{spans}/log', 'a').write(f'{{began}} {{time.time()}}\\n')",
    )
    run = "$AUTORESEARCH_PYTHON -S span.py; . ./params.sh; echo total_ms: $A"
    toy.write("params.sh", "A=50\n")
    toy.configure(edit="params.sh", run=run, metric="total_ms", overlap=True, writable=str(spans))
    toy.commit()
    call = "os.system(\"autoresearch shell '$AUTORESEARCH_PYTHON -S span.py'\")"
    toy.run(f"{call}; Path('params.sh').write_text(f'A={{50 + turn}}')", experiments=3)

    times = sorted(tuple(map(float, line.split())) for line in (spans / "log").read_text().splitlines())
    assert len(times) == len(toy.runs()) + 3
    assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(times))
    assert toy.report()["session"]["seconds"]["shell"] > 3 * 0.4


@pytest.mark.parametrize(
    ("metric", "unit", "used", "cores", "waits"),
    [
        ("val_bpb", "", 1.1, 16, False),
        ("val_bpb", "", 1.6, 2, True),
        ("accuracy", "%", 1.0, 2, False),
        ("accuracy", "", 1.0, 1, True),
        ("loss", "", None, 16, True),
        ("BenchmarkSort", "ns/op", 1.0, 16, True),
        ("wall_seconds", "", 1.0, 16, True),
        ("renderTime", "", 1.0, 16, True),
        ("tokens_per_second", "", 1.0, 16, True),
    ],
)
def test_when_it_waits_its_turn(metric, unit, used, cores, waits):
    history = History(
        events.Began(tag="t", task=Task(edit=["a"], run="", metric=metric, direction="minimize"), commit="")
    )
    history.apply(events.RunEnded(run=Run(experiment=0, seed=1, score=1, unit=unit, cores=used)))
    assert would_disturb_a_run(history, cores) == waits


def test_a_run_tells_how_many_cores_it_used(toy):
    toy.run("SLEEP=0.5", "put('SLEEP', '0\\nimport time\\nwhile time.process_time() < 0.5: pass')")
    sleeping, working = (event["run"] for event in toy.events("run_ended")[1:])
    assert sleeping["cores"] * sleeping["seconds"] < 0.3 < working["cores"] * working["seconds"]


@pytest.mark.parametrize(("tools", "note"), [(None, "gets no shell"), ("shell, trial", "shell is not confined")])
def test_unconfined_it_is_there_only_if_it_is_named(toy, mock, tools, note):
    use_api(toy, mock)
    mock.play(GOOD)
    toy.configure(confine=False, tools=tools)
    assert note in toy.cli("run", "--max-experiments", 1).stdout
    assert ('"name": "shell"' in json.dumps(mock.requests[0].body["tools"])) == bool(tools)

"""Failures, cost, secrets and prompts, through the API agent and scripted commands."""

import itertools
import time

import pytest
from llm_mock import KEY, WAIT, Edit, Fault, endless_ideas, use_api
from spaces import wait_until

PRICES = {"input": 1, "cached": 0.5, "output": 91}  # one call of the mock costs a cent


def test_the_model_is_told_exactly_what_failed_and_asked_again(toy, mock):
    use_api(toy, mock)
    mock.play(Edit("params.py", "A = 5.5", "A = 4.0"), Edit("params.py", "A = 5.0", "A = 4.0"))
    done = toy.cli("run", "--max-experiments", 1)

    first, second = (request.body["messages"] for request in mock.requests)
    assert "A = 5.0\nB = 5.0" in first[0]["content"]
    assert "This SEARCH text is not in params.py" in second[-1]["content"]
    assert "The nearest line is:\nA = 5.0" in second[-1]["content"]
    assert mock.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert toy.column("status") == ["keep", "keep"]
    assert toy.column("description")[1] == "the mock's idea"
    assert "the mock's idea" in (toy.session_folder() / "turns/0001/reply.md").read_text()
    assert toy.report()["session"]["cost"] is None
    assert "unknown, for 1 turn, 2,200 tokens" in done.stdout


def test_kinds_of_failure(toy, mock):
    use_api(toy, mock)
    mock.play(*map(Fault, ["500", "cut", "400", "limit"]))
    toy.start("run")
    wait_until(lambda: len(toy.failures()) == 4)
    assert [failure["kind"] for failure in toy.failures()] == ["transient", "transient", "broken", "limit"]
    time.sleep(1)
    assert len(mock.requests) == 4
    assert toy.failures()[-1]["retry_at"] == pytest.approx(time.time() + WAIT, abs=30)
    assert "It is asked again at" in toy.runner_output.splitlines()[-1]


@pytest.mark.parametrize(
    ("fault", "fix"), [("credit", "Add credit"), ("404", "--model"), ("401", "Set OPENAI_API_KEY")]
)
def test_a_refusal_stops_at_once_with_the_fix(toy, mock, fault, fix):
    use_api(toy, mock)
    mock.play(Fault(fault))
    assert fix in toy.cli("run", status=1).stderr
    assert len(mock.requests) == 1


def test_a_reset_after_the_deadline_ends_the_session(toy, mock):
    use_api(toy, mock)
    mock.play(Fault("limit"))
    assert "past the session's deadline" in toy.cli("run", "--for", "5m", timeout=60).stdout


def test_a_limit_moves_to_the_next_agent_and_comes_back(toy, mock, monkeypatch):
    monkeypatch.setattr("llm_mock.WAIT", 3)
    use_api(toy, mock)
    toy.configure(agent=[{"name": "api", "model": "m"}, {"command": toy.agent("time.sleep(1); put('B', 5 + turn)")[1]}])
    ideas = endless_ideas()
    mock.script = lambda request: Fault("limit") if len(mock.requests) == 1 else ideas(request)
    toy.cli("run", "--max-experiments", 6)
    assert [name for name, _ in itertools.groupby(e["agent"] for e in toy.events("turn_began"))] == [
        "api (m)",
        "command",
        "api (m)",
    ]


def test_no_experiment_is_lost_when_one_call_in_five_fails(toy, mock):
    use_api(toy, mock)
    toy.configure(overlap=True, run="echo loss: 1")
    answers = itertools.cycle([answer for fault in ("500", "503", "cut") for answer in (None, None, fault, None, None)])
    ideas = endless_ideas()
    mock.script = lambda request: Fault(fault) if (fault := next(answers)) else ideas(request)
    toy.cli("run", "--max-experiments", 20)

    assert len(toy.rows()) == len(set(toy.column("commit"))) == 21
    assert len(toy.failures()) == 5


def test_the_cost_cap_holds_across_a_resume(toy, mock):
    use_api(toy, mock, prices=PRICES, max_tokens=100)
    ideas = endless_ideas()
    mock.script = lambda request: Fault("limit") if len(mock.requests) == 2 else ideas(request)
    runner = toy.start("run", "--max-cost", "$0.035")
    wait_until(toy.failures)
    runner.terminate()
    runner.wait()
    assert "reached the cost limit of $0.035" in toy.cli("run").stdout
    assert toy.report()["session"]["cost"] == pytest.approx(0.03)
    assert len(toy.rows()) == 4


def test_a_cap_too_small_for_one_call_makes_none(toy, mock):
    use_api(toy, mock, prices=PRICES)
    assert "cost limit" in toy.cli("run", "--max-cost", "0.001").stdout
    assert not mock.requests


def test_ollama_checks_its_context_against_the_prompt(toy, mock):
    flags = ["run", "--agent", "ollama", "--model", "m", "--max-experiments", 1]
    toy.env["OLLAMA_HOST"] = "127.0.0.1:port"
    assert "is not an address" in toy.cli(*flags, status=2).stderr

    toy.env |= {"OLLAMA_HOST": mock.url.removeprefix("http://"), "OPENAI_API_KEY": KEY}
    assert "ollama pull m" in toy.cli(*flags, status=2).stderr

    mock.pages = {
        "/api/generate": {"done": True},
        "/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]},
    }
    assert "OLLAMA_CONTEXT_LENGTH=16384" in toy.cli(*flags, status=2).stderr

    mock.pages["/api/ps"]["models"][0]["context_length"] = 16384
    mock.play(Edit("params.py", "A = 5.0", "A = 4.0"))
    assert "$0.00 for 2 turns" in toy.cli(*flags).stdout
    assert toy.column("status") == ["keep", "keep"]
    assert KEY not in mock.requests[0].headers["authorization"]


def test_hung_and_failed_turns_drop_their_edits(toy):
    command = toy.agent("put('A', 1); time.sleep(999)", "put('A', 2); sys.exit('it broke')", "B=4.0")[1]
    toy.configure(agent={"command": command, "timeout": "5s"})
    toy.cli("run", "--max-experiments", 1)
    assert [failure["kind"] for failure in toy.failures()] == ["hung", "broken"]
    assert toy.column("score") == ["10.000000", "9.000000"]
    assert not toy.workers()


def test_turns_with_no_edit_stop_with_the_last_reply(toy):
    done = toy.run("print(f'Shall I go on? ({turn})')", status=1)
    assert "Its reply: Shall I go on? (5)" in done.stderr
    assert len(toy.rows()) == 1


def test_a_missing_program_stops_at_once(toy):
    assert "absolute path" in toy.cli("run", "--agent-command", "./no-such-agent", status=1).stderr


def test_secrets_reach_no_file_commit_prompt_or_run(toy):
    toy.env |= {
        "ANTHROPIC_API_KEY": KEY,
        "DATA_TOKEN": "passed-through-on-purpose",
        "DB": "postgres://me:hunter2hunter2@db/x",
    }
    toy.configure(
        env={"DATA_TOKEN": None, "MODE": "fast"}, run='env; test -n "$DATA_TOKEN" && $AUTORESEARCH_PYTHON score.py'
    )
    done = toy.run(
        "put('A', repr(os.environ['ANTHROPIC_API_KEY']))",
        "put('A', 4); key = os.environ['ANTHROPIC_API_KEY']; print(key, file=sys.stderr); print('used', key)",
        "put('B', 'int(__import__(\"os\").environ[\"DATA_TOKEN\"])')",
        "B=4.0",
        experiments=3,
    )

    assert "holds a secret" in toy.failures()[0]["message"]
    assert toy.column("description")[1] == "used [secret]"
    log = (toy.session_folder() / "logs/0000-seed-1.log").read_text()
    assert "MODE=fast" in log
    assert "ANTHROPIC_API_KEY" not in log
    stored = [path.read_text() for path in (toy.root / ".autoresearch").rglob("*") if path.is_file()]
    objects = toy.call("sh", "-c", "git cat-file --batch-all-objects --batch > ../objects") and (
        toy.base / "objects"
    ).read_text(errors="replace")
    for secret in (KEY, "passed-through-on-purpose", "hunter2hunter2"):
        assert secret not in "".join([*stored, objects, done.text, toy.read("results.tsv")])


def test_the_prompt_can_be_overridden_and_starts_with_its_stable_part(toy):
    toy.write("mine.j2", '{% extends "turn.md.j2" %}{% block assignment %}Beat {{ best_score }}.{% endblock %}')
    toy.configure(agent={"command": toy.agent("A=4.0", "B=6.0")[1], "prompt": "mine.j2"})
    toy.cli("run", "--max-experiments", 2)

    first, second = toy.prompt(1), toy.prompt(2)
    assert second.rstrip().endswith("Beat 9.0.")
    assert first.partition("# So far")[0] == second.partition("# So far")[0]
    assert "Make one edit, then stop." in first
    assert "#1 set A=4.0 [diff: A 5.0 -> 4.0]: keep, better by 1.00" in second


def test_the_cap_holds_when_the_server_counts_no_tokens(toy, mock, monkeypatch):
    monkeypatch.setattr("llm_mock.CHAT_USAGE", None)
    use_api(toy, mock, prices={"input": 100, "output": 100})
    mock.script = endless_ideas()
    assert "cost limit" in toy.cli("run", "--max-cost", "1", "--max-experiments", 20).stdout
    assert 0.4 < sum(event["usage"]["cost"] for event in toy.events("turn_ended")) <= 1


def test_a_command_that_reports_an_outage_is_waited_for(toy):
    toy.run(
        "sys.exit('Error 503: overloaded')", "os.remove('params.py'); os.mkfifo('params.py')", "A=4.0", experiments=1
    )
    assert [failure["kind"] for failure in toy.failures()] == ["transient", "empty"]


def test_a_command_agent_has_the_python_that_its_prompt_names(toy):
    toy.run("put('A', 4 if os.environ['AUTORESEARCH_PYTHON'] == sys.executable else 6)")
    assert toy.column("status") == ["keep", "keep"]

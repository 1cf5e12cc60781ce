"""An agent that has worked is waited for, and one that has not fails early."""

import pytest
from llm_mock import Edit, Fault, endless_ideas, use_api
from spaces import install, wait_until

NODE_CRASH = """\
(node:7) Warning: something is deprecated
SyntaxError: Unexpected token '??='
    at Loader.moduleStrategy (node:internal/modules/esm/translators:133:18)
Node.js v14.21.3"""


def agents_of_the_turns(toy):
    return [event["agent"] for event in toy.events("turn_began")]


@pytest.mark.parametrize("fault", ["401", "400"])
def test_an_agent_that_has_worked_is_waited_for_whatever_the_error(toy, mock, fault):
    use_api(toy, mock)
    ideas = endless_ideas()
    mock.script = lambda request: Fault(fault) if len(mock.requests) in (2, 3) else ideas(request)
    toy.cli("run", "--max-experiments", 2)
    assert len(toy.rows()) == 3
    assert all(failure["retry_at"] for failure in toy.failures())


def test_it_is_waited_for_past_five_errors_and_after_a_resume(toy):
    flags = [*toy.agent("A=4.0", "sys.exit('workspace routing discovery failed')"), "--max-experiments", 2]
    for failures in (3, 6):
        runner = toy.start("run", *flags)
        wait_until(lambda failures=failures: len(toy.failures()) >= failures)
        runner.terminate()
        runner.wait()
    assert all(failure["retry_at"] for failure in toy.failures())
    assert "in 5 turns in a row" in toy.cli("run", "--agent-command", "exit 3", status=1).stderr


def test_the_next_agent_takes_over_meanwhile(toy, mock):
    use_api(toy, mock)
    stand_in = {"command": toy.agent("time.sleep(1); put('B', 5 + turn)")[1]}
    toy.configure(agent=[{"name": "api", "model": "m"}, stand_in])
    ideas = endless_ideas()
    mock.script = lambda request: Fault("401") if len(mock.requests) == 2 else ideas(request)
    toy.cli("run", "--max-experiments", 3)
    assert agents_of_the_turns(toy) == ["api (m)", "api (m)", "command", "api (m)"]


def test_a_stand_in_with_a_bad_key_does_not_end_the_night(toy, mock):
    use_api(toy, mock)
    first = {"command": toy.agent("A=4.0", "sys.exit('no answer')", "", "B=4.0")[1]}
    toy.configure(agent=[first, {"name": "api", "model": "m"}])
    mock.play(Fault("401"))
    assert "api (m) has not worked tonight, so it is left out" in toy.cli("run", "--max-experiments", 2).stdout
    assert toy.column("status") == ["keep"] * 3


def test_a_stand_in_that_was_given_up_in_the_same_outage_is_tried_again(toy, mock):
    use_api(toy, mock)
    toy.configure(agent=[{"command": toy.agent("A=4.0", "sys.exit('no answer')")[1]}, {"name": "api", "model": "m"}])
    mock.play(Fault("403"), Edit("params.py", "B = 5.0", "B = 4.0"))
    toy.cli("run", "--max-experiments", 2, timeout=60)
    assert toy.column("status") == ["keep"] * 3


@pytest.mark.parametrize("error", ["Unknown feature flag: unbounded_connection_retries", "Disk quota exceeded"])
def test_one_that_never_works_stops_the_session_beside_the_baseline(toy, error):
    toy.edit("params.py", "SLEEP = 0", "SLEEP = 600")
    toy.configure(overlap=True)
    done = toy.run(f"sys.exit({error!r})", status=1, timeout=60)
    assert error in done.stderr
    assert "safe to leave" not in done.text
    assert not toy.workers()


def test_the_first_turn_goes_beside_the_baseline_and_then_it_is_safe_to_leave(toy):
    gate = toy.base / "gate"
    toy.edit("score.py", "seed =", f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)\nseed =")
    toy.configure(overlap=True)
    runner = toy.start("run", *toy.agent("A=4.0", "B=4.0"), "--max-experiments", 2)
    wait_until(lambda: toy.events("turn_ended"))
    assert "Stay until" in toy.cli("status").stdout
    assert "safe to leave" not in toy.runner_output
    assert len(toy.events("turn_began")) == 1  # nothing more is paid for until the baseline has a score
    gate.touch()
    assert runner.wait() == 0
    assert toy.runner_output.count("it is safe to leave") == 1
    assert toy.column("status") == ["keep"] * 3


@pytest.mark.parametrize(
    ("program", "script", "message"),
    [
        ("claude", "echo '2.1.99 (Claude Code)'", "claude 2.1.99 is too old: a turn needs 2.1.248. Run: npm install"),
        ("codex", "echo codex-cli 0.147.0", "codex 0.147.0 is too old"),
        ("gemini", f'echo "{NODE_CRASH}" >&2; exit 1', "does not start: SyntaxError: Unexpected token"),
        ("gemini", "echo 0.72.0", "personal Google login"),
    ],
)
def test_an_unfit_program_is_refused_before_setup(toy, program, script, message):
    install(toy, program, script)
    (toy.home / ".gemini").mkdir()
    (toy.home / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "oauth-personal"}}}')
    toy.configure(setup="touch set-up")
    for agent in (program, "auto"):  # PATH holds only this stand-in
        assert message in toy.cli("run", "--agent", agent, status=2).stderr
    assert not (toy.root / "set-up").exists()
    assert message in toy.cli("doctor", "--agent", program, "--quick", status=2).stdout

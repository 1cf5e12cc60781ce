"""The real agent CLIs, as `make test-agents` installs them, answered by the loopback mock."""

import json
import re
import shutil
import subprocess
import time

import pytest
from designs import DESIGN, HONEST
from forks import hold
from llm_mock import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, WAIT, Call, Edit, Fault, Raw, use_every_tool
from spaces import PROJECT, wait_until
from subscriptions import Provider, log_in

from autoresearch.agents.pool import FIRST_LIMIT_WAIT
from autoresearch.process.sandbox import landlock_version

pytestmark = pytest.mark.agent_cli
INSTALLED = PROJECT / ".agents" / "node_modules" / ".bin"
AGENTS = ["claude", "codex", "opencode", "gemini"]
KEY = "dummy-key-0123456789"
OWN_SHELL = re.compile(r'"name": "(bash|exec_command|run_shell_command)"')
OWN_SEARCH = re.compile(r'"(name|type)": "(google_)?web(_?fetch|_?search)?"|web__run')
TOY_EDIT = Edit("params.py", "A = 5.0", "A = 4.0")


def connect(space, agent, mock, subscription=False):
    """Returns the flags that choose the agent."""
    assert (INSTALLED / agent).exists(), "run `make test-agents`"
    tools = space.base / "tools"
    (tools / agent).symlink_to(INSTALLED / agent)
    (tools / "node").unlink(missing_ok=True)
    (tools / "node").symlink_to(shutil.which("node"))
    # Whatever else a CLI would fetch goes to the mock as well, which refuses it.
    space.env |= {"HTTPS_PROXY": mock.url, "HTTP_PROXY": mock.url, "NO_PROXY": "127.0.0.1"}
    if agent == "claude":
        space.env |= {
            "ANTHROPIC_BASE_URL": mock.url,
            "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": KEY,
        }
        space.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        return ["--agent", agent, "--model", "claude-sonnet-4-5"]
    if agent == "codex":
        provider = f'name = "mock"\nbase_url = "{mock.url}/v1"\nenv_key = "CODEX_API_KEY"\nwire_api = "responses"\n'
        provider += "supports_standalone_web_search = true\n"
        (space.home / ".codex").mkdir()
        (space.home / ".codex/config.toml").write_text(f'model_provider = "mock"\n[model_providers.mock]\n{provider}')
        space.env["CODEX_API_KEY"] = KEY
        return ["--agent", agent]
    if agent == "opencode":
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{mock.url}/v1", "apiKey": KEY},
            "models": {"m": {"reasoning": True}},
        }
        settings = {"provider": {"mock": provider}, "enabled_providers": ["mock"]}
        space.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
        return ["--agent", agent, "--model", "mock/m"]
    (space.home / ".gemini").mkdir()
    (space.home / ".gemini/settings.json").write_text('{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    space.env |= {"GOOGLE_GEMINI_BASE_URL": mock.url, "GEMINI_API_KEY": KEY}
    return ["--agent", agent, "--model", "gemini-2.5-pro"]


def handicapped(gpt):
    """A baseline whose head hardly learns, so that one edit is sure to be better."""
    gpt.edit("train.py", "STREAM_LR =", "HEAD_LR = 0.00001\nSTREAM_LR =")
    gpt.configure(rigor="fast", check=None, overlap=False, reruns=1)
    gpt.env["AUTORESEARCH_TRAIN_TOKENS"] = "8000"
    return Edit("train.py", "HEAD_LR = 0.00001", "HEAD_LR = 0.01", "a higher rate for the head")


def test_claude_edits_the_gpt_and_git_agrees_with_the_log(gpt, mock):
    good = handicapped(gpt)
    bad = Edit("train.py", "HEAD_LR = 0.01\n", "HEAD_LR = 0.0\n", "freeze the head")
    crash = Edit("train.py", "MLP_RATIO = 4", "MLP_RATIO = -4", "a negative width")
    mock.play(good, bad, crash)
    gpt.cli("run", *connect(gpt, "claude", mock), "--max-experiments", 3)

    assert gpt.column("status") == ["keep", "keep", "discard", "crash"]
    assert gpt.column("description")[1:] == [good.description, bad.description, crash.description]
    log = gpt.git("log", "--reverse", "--format=%h", "--abbrev=7", "main..").split()
    assert log[:2] == gpt.column("commit")[:2]
    assert len(log) == 3  # the last one records results.tsv
    assert "HEAD_LR = 0.01\n" in gpt.read("train.py")
    assert "MLP_RATIO = 4" in gpt.read("train.py")
    assert gpt.git("status", "--porcelain") == ""
    report = gpt.report()
    assert report["checked"]["low"] > 0
    assert report["session"]["cost"] > 0


@pytest.mark.parametrize("agent", AGENTS)
def test_its_edit_is_trained_and_kept(gpt, mock, agent):
    mock.play(handicapped(gpt))
    runner = gpt.start("run", *connect(gpt, agent, mock), "--max-experiments", 1)
    wait_until(lambda: len(gpt.rows()) == 2 or gpt.failures() or runner.poll() is not None, 200)

    assert gpt.column("status") == ["keep", "keep"], gpt.runner_output
    assert gpt.column("description")[1] == "a higher rate for the head"
    assert ("unprotected" not in gpt.events("launched")[0]) == bool(landlock_version())
    usage = gpt.events("turn_ended")[0]["usage"]
    assert (usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]) == tuple(
        len(mock.requests) * count for count in (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS)
    )
    assert not OWN_SHELL.search(offered(mock))
    assert not OWN_SEARCH.search(offered(mock))


def offered(mock):
    body = mock.requests[0].body
    return json.dumps([body.get("tools"), body.get("input", [])[:1]]).lower()


@pytest.mark.parametrize("agent", AGENTS)
def test_it_calls_every_tool_and_goes_on_with_its_conversation(toy, mock, agent):
    use_every_tool(toy, mock, *connect(toy, agent, mock))
    if agent == "claude":  # each call costs the same, and none is counted again in a later turn
        costs = [event["usage"]["cost"] / event["usage"]["output_tokens"] for event in toy.events("turn_ended")]
        assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize("agent", AGENTS)
def test_web_turns_on_its_own_search_and_a_lost_conversation_begins_again(toy, mock, agent):
    toy.configure(tools=["web"], review=False)
    mock.play(TOY_EDIT, Edit("params.py", "B = 5.0", "B = 4.0"))
    with hold(toy, 4.0) as held:
        runner = toy.start("run", *connect(toy, agent, mock), "--max-experiments", 2)
        held()
        for stored in (".claude/projects", ".codex/sessions", ".gemini/tmp", ".local/share/opencode"):
            shutil.rmtree(toy.home / stored, ignore_errors=True)

    assert runner.wait(150) == 0, toy.runner_output
    assert OWN_SEARCH.search(offered(mock))
    assert not OWN_SHELL.search(offered(mock))
    assert toy.column("status") == ["keep"] * 3
    assert [failure["kind"] for failure in toy.failures()] == ["transient"]
    assert "Make the loss small." in toy.prompt(3)


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize(
    ("fault", "kind"), [("limit", "limit"), ("401", "fatal"), ("500", "transient"), ("cut", "transient")]
)
def test_kinds_of_failure(toy, mock, agent, fault, kind):
    mock.play(Fault(fault))
    runner = toy.start("run", *connect(toy, agent, mock, subscription=fault == "limit"))
    wait_until(lambda: toy.failures() or runner.poll() is not None, 200)

    failure = toy.failures()[0]
    assert failure["kind"] == kind, failure
    if kind == "fatal":
        assert runner.wait(30) == 1
        assert "cannot work" in toy.runner_output
    if kind == "limit":
        expected = FIRST_LIMIT_WAIT if agent == "opencode" else WAIT  # it does not pass the reset time on
        assert expected - 50 < failure["retry_at"] - time.time() < expected + 70
        time.sleep(3)
        assert 1 <= len(mock.requests) <= 3
        assert len(toy.events("turn_began")) == 1
    assert len(toy.rows()) == 1


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_no_credit_stops_the_session(toy, mock, agent):
    mock.play(Fault("credit"))
    assert "Add credit" in toy.cli("run", *connect(toy, agent, mock), status=1).stderr


def test_auto_takes_the_first_that_is_logged_in_and_says_so_first(toy, mock):
    connect(toy, "claude", mock)
    del toy.env["ANTHROPIC_API_KEY"]
    connect(toy, "codex", mock)
    mock.play(TOY_EDIT)
    done = toy.cli("run", "--agent", "auto", "--max-experiments", 1)
    assert done.stdout.startswith("Agent: codex, the first that is installed and logged in")
    assert toy.report()["session"]["cost"] is None
    assert "claude is not logged in" in toy.cli("run", "--agent", "claude", status=2).stderr


def test_claude_on_a_subscription_creates_files_and_keeps_to_the_cap(toy, mock):
    toy.configure(edit=["params.py", "lib"])
    write = Call("Write", {"file_path": "lib/new.py", "content": "X = 1\n"})
    mock.script = lambda request: "added a file" if request.is_follow_up else write
    done = toy.cli("run", *connect(toy, "claude", mock, subscription=True), "--max-cost", "0.012")

    assert toy.column("description") == ["baseline", "added a file"]
    assert "reached the cost limit" in done.stdout
    assert 0 < toy.report()["session"]["cost"] <= 0.012


@pytest.mark.parametrize("agent", AGENTS)
def test_doctor_makes_a_tiny_edit(toy, mock, agent):
    mock.play(Edit("trial.py", "ANSWER = 41  # tune: 1..99", "ANSWER = 42"))
    assert "edited a test file" in toy.cli("doctor", *connect(toy, agent, mock), "--edit").stdout


def test_claude_designs_a_task(space, mock):
    files = {"program.md": DESIGN, "guess.py": "X = 1.0\n", "evaluate.py": HONEST}
    steps = [*(Call("Write", {"file_path": name, "content": text}) for name, text in files.items()), "done"]
    mock.script = lambda request: steps[json.dumps(request.body["messages"]).count('"tool_result"')]
    space.cli("init", "--ask", "What is the root of two?", "--yes", *connect(space, "claude", mock))
    assert {name: space.read(name) for name in files} == files


@pytest.mark.parametrize("agent", AGENTS)
def test_it_plays_a_role_in_an_empty_folder(toy, mock, agent):
    toy.configure(system={"roles": {"supervisor": {"when": "start"}}})
    mock.play("Look at A.", TOY_EDIT)
    toy.cli("run", *connect(toy, agent, mock), "--max-experiments", 1)
    assert "# From the supervisor\n\nLook at A." in toy.prompt(2)
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_role_keeps_its_conversation_and_the_agent_hands_over_its_own(toy, mock, agent):
    roles = {"supervisor": {"every": 1, "conversation": 5}, "archivist": {"when": "handover"}}
    toy.configure(system={"conversation": 2, "roles": roles})
    edits = [Edit("params.py", f"A = {value}.0", f"A = {value - 1}.0", f"step {value}") for value in (5, 4, 3)]
    words = {"supervisor": "Why so?", "archivist": "My digest."}
    asked = {}

    def script(request):
        began = toy.events("turn_began")
        ended = {event["turn"] for event in toy.events("turn_ended")}
        role = [event for event in began if event["turn"] not in ended][-1].get("role")
        asked[role] = request.conversation
        return words.get(role) or edits[len(toy.events("opened"))]

    mock.script = script
    toy.cli("run", *connect(toy, agent, mock), "--max-experiments", 3, timeout=600)  # six starts of the CLI
    assert (toy.column("status"), toy.failures()) == (["keep"] * 4, [])
    assert all(part in asked["supervisor"] for part in ("Why so?", "next turn as the supervisor"))
    assert all(part in asked["archivist"] for part in ("it should help", "# Your assignment", "conversation ends here"))
    assert ("My digest." in asked[None], "This is your next turn" in asked[None]) == (True, False)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


def subscribe(space, agent, provider):
    for name, program in ((agent, INSTALLED / agent), ("node", shutil.which("node"))):
        (space.base / "tools" / name).symlink_to(program)
    log_in(space, agent, provider)
    return ["--agent", agent, *(["--model", "claude-sonnet-4-5"] if agent == "claude" else [])]


@pytest.mark.parametrize(("agent", "payer"), [("claude", "Claude Max"), ("codex", "ChatGPT")])
def test_a_failed_renewal_of_a_subscription_is_waited_out(toy, provider, agent, payer):
    provider.play(TOY_EDIT, Edit("params.py", "B = 5.0", "B = 4.0"))
    with hold(toy, 4.0) as held:
        runner = toy.start("run", *subscribe(toy, agent, provider), "--max-experiments", 2)
        held()
        provider.failing_turns = 1
        provider.expire(agent)

    assert runner.wait(150) == 0, toy.runner_output
    assert f"is paid for by your {payer} subscription" in toy.runner_output
    assert "401" in toy.failures()[0]["message"]
    assert toy.column("status") == ["keep"] * 3
    assert provider.is_saved(agent)


@pytest.mark.parametrize(("agent", "variable"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")])
def test_a_key_that_outranks_the_subscription_is_named(toy, provider, agent, variable):
    toy.env[variable] = KEY
    done = toy.cli("doctor", "--quick", *subscribe(toy, agent, provider))
    assert f"the key from {variable}, by the token. It outranks" in done.stdout


@pytest.mark.parametrize("has_a_helper", [False, True])
def test_claude_finds_a_gateway_in_its_settings(toy, mock, has_a_helper):
    flags = connect(toy, "claude", mock)
    settings = {"env": {"ANTHROPIC_BASE_URL": toy.env.pop("ANTHROPIC_BASE_URL")}}
    del toy.env["ANTHROPIC_API_KEY"]
    if has_a_helper:
        settings["apiKeyHelper"] = f"echo {KEY}"
    else:
        settings["env"]["ANTHROPIC_AUTH_TOKEN"] = KEY
    (toy.home / ".claude").mkdir()
    (toy.home / ".claude/settings.json").write_text(json.dumps(settings))
    mock.play(TOY_EDIT)
    toy.cli("run", *flags, "--max-experiments", 1)
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.parametrize(
    ("agent", "model", "sent"),
    [
        ("claude", "claude-opus-4-6", '"effort": "low"'),
        ("codex", None, '"effort": "low"'),
        ("opencode", "mock/m", '"reasoning_effort": "low"'),
        ("gemini", "gemini-3-pro-preview", '"thinkingLevel": "LOW"'),
    ],
)
def test_the_reasoning_effort_reaches_the_provider(toy, mock, agent, model, sent):
    connect(toy, agent, mock)
    toy.configure(agent={"name": agent, "model": model, "reasoning_effort": "low"})
    mock.play(TOY_EDIT)
    toy.cli("run", "--max-experiments", 1)
    assert sent in json.dumps(mock.requests[0].body)


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_it_asks_for_no_more_tokens_than_the_host_can_afford(toy, mock, agent):
    poor = Raw({"error": {"message": "You requested up to 32000 tokens, but can only afford 4096."}}, 402)
    mock.script = lambda request: TOY_EDIT if request.body["max_tokens"] <= 4096 else poor
    toy.cli("run", *connect(toy, agent, mock), "--max-experiments", 1)
    assert toy.column("status") == ["keep", "keep"]


@pytest.mark.parametrize("agent", AGENTS)
def test_it_works_from_the_home_folder_among_private_files(toy, mock, agent):
    flags = connect(toy, agent, mock)
    packages = toy.home / ".tools/lib/node_modules"
    packages.parent.mkdir(parents=True)
    subprocess.run(["cp", "-al", INSTALLED.parent, packages], check=True)
    (toy.base / "tools" / agent).unlink()
    (toy.base / "tools" / agent).symlink_to(packages / ".bin" / agent)
    for name in (".gitconfig", ".npmrc", ".bashrc", ".env", ".config/git/ignore", ".agents/skills/a/SKILL.md"):
        (toy.home / name).parent.mkdir(parents=True, exist_ok=True)
        (toy.home / name).write_text("# CANARY\n")
    mock.play(TOY_EDIT)
    toy.cli("run", *flags, "--max-experiments", 1)
    assert toy.column("status") == ["keep", "keep"]
    assert not any("CANARY" in json.dumps(request.body) for request in mock.requests)

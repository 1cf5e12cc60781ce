"""Every preset lasts a kill, ends on its best, and does what sets it apart."""

from collections import Counter

import pytest
from llm_mock import Edit, Fault
from spaces import wait_until

from autoresearch.history.events import EVENT
from autoresearch.history.fold import History
from autoresearch.program.systems import preset_names

# Edits go up and down with the turn, and one crashes. Each role says something that its readers can be searched for.
AGENT = """
STEP = (turn % 3 - 0.5) * turn / 100 * (1 if turn > 1 else -1)
if role:
    seen = 'I can see code' if Path('params.py').exists() else 'I see nothing'
    print({
        'proposer': '- data: clean it\\n- data: weigh it\\n- model: widen it\\n- training: slow down',
        'strategist': '{"islands": 2}' if turn % 2 else '{"islands": 2} or rather {"islands": -1}',
        'reviewer': 'REJECT: too risky' if turn == 3 else 'APPROVE',
        'writer': 'The gain was 123.456.\\n| made | up |\\nIt went well.',
    }.get(role, f'note {turn} of the {role}; {seen}'))
elif 'Repair #' in prompt:
    put('A', f'{turn} // 0' if STUBBORN else 5 + turn / 100)
else:
    put('A', '1 // 0' if turn == CRASH else round(5 + STEP, 3))
"""
THIRD_RUN_HANGS = """import os, time
count = len(os.listdir({folder!r}))
open(os.path.join({folder!r}, str(count)), "w").close()
time.sleep(60 * (count == 2))
"""


def night(space, system, experiments, crash=0, stubborn=False, edit=AGENT):
    """It is killed in its third run."""
    counter = space.base / "runs"
    space.write("score.py", THIRD_RUN_HANGS.format(folder=str(counter)) + space.read("score.py"))
    space.configure(system=system, writable=str(counter))
    flags = [*space.agent(f"CRASH, STUBBORN = {crash}, {stubborn}\n{edit}"), "--max-experiments", experiments]
    runner = space.start("run", *flags)
    wait_until(lambda: len(list(counter.glob("*"))) > 2 or runner.poll() is not None)
    runner.kill()
    runner.wait()
    space.output = space.runner_output + space.cli("run", *flags).stdout
    history = History.of(map(EVENT.validate_python, space.events()))
    assert len(space.events("launched")) == 2
    assert len(space.rows()) == len(history.judged) == experiments + 1
    assert space.git("diff", "--name-only", history.best.commit, "--", "params.py") == ""
    return history


def asked(history):
    return [experiment.assignment for experiment in history.experiments[1:]]


def prompts(space, history, role=None):
    turns = [n for n, turn in history.turns.items() if turn.began.role == role and turn.seconds is not None]
    return [space.prompt(turn) for turn in turns]


def order_of_roles(history):
    return [turn.began.role or "edit" for turn in history.turns.values() if turn.seconds is not None]


def mark_region(space):
    space.edit("params.py", "A = 5.0\n", "# EVOLVE-BLOCK-START\nA = 5.0\n# EVOLVE-BLOCK-END\n")


def autoresearch(space):
    history = night(space, "autoresearch", 5, crash=3, stubborn=True)
    assert Counter(a.operator for a in asked(history)) == {"improve": 4, "debug": 1}
    assert {experiment.parent for experiment in history.experiments[2:]} == {1}


def aide(space):
    history = night(space, {"name": "aide", "policy": {"debug": 1}}, 9, crash=3, stubborn=True)
    assert [a.operator for a in asked(history)] == ["draft"] * 5 + ["debug"] * 3 + ["improve"]
    assert [experiment.parent for experiment in history.experiments[1:6]] == [0] * 5
    assert history.experiments[9].parent == 1  # the best draft


def aira(space):
    history = night(space, {"name": "aira", "policy": {"drafts": 2, "children": 3}}, 8)
    parents = [experiment.parent for experiment in history.experiments[1:]]
    assert parents[:5] == [0] * 5
    assert parents[5] == max(history.experiments[1:6], key=lambda experiment: experiment.height).number
    assert all(a.is_pinned and a.policy == "mcts" for a in asked(history))


def aira2(space):
    history = night(space, {"name": "aira2", "policy": {"drafts": 2, "crossover": 0.5, "temperature": 2}}, 8)
    assert any(a.operator == "crossover" and a.others[0] != a.parent for a in asked(history))
    assert any(history.experiments[e.parent].verdict.status == "discard" for e in history.experiments[1:])
    assert "no holdout here" in space.output


def sela(space):
    history = night(space, "sela", 5)
    assert order_of_roles(history)[:2] == ["proposer", "edit"]
    assert [a.direction for a in asked(history)] == [
        "data: clean it",
        "data: weigh it",
        "data: clean it",
        *["model: widen it"] * 2,
    ]


def funsearch(space):
    mark_region(space)
    history = night(space, "funsearch", 6)
    assert [a.island for a in asked(history)] == [0, 1, 2, 3, 0, 1]
    assert (asked(history)[4].others, asked(history)[4].terms.regions) == ([0, 1], ["*"])


def alphaevolve(space):
    history = night(space, {"name": "alphaevolve", "policy": {"migrate_every": 1, "temperature": 0}}, 5)
    assert (asked(history)[1].island, asked(history)[1].parent) == (1, 1)  # a migrant from island 0
    assert all(len(a.others) <= 2 for a in asked(history))  # these edits share one cell, beside the baseline's
    assert all(f"no {lack} here" in space.output for lack in ("marked region", "second agent", "screen"))


def simpletes(space):
    history = night(space, "simpletes", 6)
    assert [a.island for a in asked(history)] == [0, 1, 2, 3, 0, 1]
    assert sorted(asked(history)[5].others) == [0, 2]
    space.run("B=9.0")
    assert "earlier sessions" not in space.prompt(1)


def evox(space):
    history = night(
        space, "evox", 9, edit=AGENT.replace("if turn == CRASH else round(5 +", "if turn == CRASH else round(6 +")
    )
    assert order_of_roles(history)[:3] == ["edit", "edit", "strategist"]
    assert {a.island for a in asked(history)[:2]} == {0}
    assert {a.island for a in asked(history)[2:]} == {0, 1}


def glia(space):
    history = night(space, "glia", 4)
    assert "of the supervisor; I see nothing" in prompts(space, history)[-1]
    assert "[diff:" not in prompts(space, history, "supervisor")[0]


def engram(space):
    edit = AGENT + "    assert turn < 3 or '#1' in open('.autoresearch/archive.md').read()\n"
    history = night(space, "engram", 6, edit=edit)
    last = prompts(space, history)[-1]
    assert "of the archivist" in last
    assert "archive.md" in last
    assert ("- #2 " not in last, "- #3 " in last) == (True, True)


def aar(space):
    history = night(space, "aar", 4)
    directions = [a.direction for a in asked(history)]
    assert (len(set(directions)), directions[0]) == (3, directions[3])
    assert "of the forum" in prompts(space, history)[-1]


def rd_agent(space):
    history = night(space, "rd-agent", 3)
    for experiment in history.experiments[1:]:
        turn = experiment.proposal.turn
        assert f"note {turn + 1} of the researcher; I can see code" in space.prompt(turn)


def metagpt(space):
    space.configure(check="$AUTORESEARCH_PYTHON -S -c 'import params'")
    history = night(space, "metagpt", 7, crash=7, stubborn=True)
    assert order_of_roles(history)[:3] == ["edit", "manager", "architect"]
    assert "of the manager" in prompts(space, history, "architect")[0]
    assert [e.verdict.gate for e in history.experiments[3:7]] == ["check"] * 4
    assert [a.operator for a in asked(history)[3:]] == ["debug"] * 3 + ["improve"]


def autokaggle(space):
    history = night(space, "autokaggle", 6)
    assert [a.phase for a in asked(history)] == ["clean"] * 2 + ["features"] * 2 + ["model"] * 2
    assert len(history.notes["planner"]) == 3
    assert (history.experiments[1].verdict.gate, history.experiments[1].runs) == ("review", [])


def ml_intern(space):
    history = night(space, "ml-intern", 5, edit="put('A', 5 + turn)")
    assert [bool(a.correction) for a in asked(history)] == [False] * 3 + [True] * 2
    assert "all changed A" in prompts(space, history)[-1]


def agenthpo(space):
    history = night(space, "agenthpo", 4, edit="put('A', 5 - turn if turn > 1 else 'B - 9')")
    assert [e.verdict.gate for e in history.experiments[1:]] == ["scope", None, None, None]


def ai_scientist(space):
    space.run("A=9.0")
    (space.root / "results.tsv").unlink()
    history = night(space, "ai-scientist", 4, edit=AGENT + "    turn > 1 or put('A', 9.0)\n")
    assert "an earlier session tried this" in history.experiments[1].verdict.reason
    assert order_of_roles(history)[-2:] == ["writer", "referee"]
    text = (space.session_folder() / "write-up.md").read_text()
    assert all(part in text for part in ("It went well.", "(figure left out)", "progress.png", "By the referee"))
    assert "123.456" not in text
    assert "made" not in text


def ai_scientist_v2(space):
    history = night(space, "ai-scientist-v2", 5)
    assert [(a.phase, a.operator) for a in asked(history)] == [
        ("make it work", "draft"),
        ("tune", "improve"),
        *[("explore", "improve")] * 2,
        ("ablate", "ablate"),
    ]
    assert (asked(history)[1].root, asked(history)[1].terms.constants) == (1, ["*"])


def agent_lab(space):
    history = night(space, "agent-lab", 3)
    assert order_of_roles(history)[:3] == ["reader", "planner", "edit"]
    assert all(f"no {lack}" in space.output for lack in ("terminal", "reference file"))


def ai_researcher(space):
    space.write("references/paper.md", "Smaller is better.")
    history = night(space, "ai-researcher", 3)
    assert "Smaller is better." in prompts(space, history, "reader")[0]
    assert "of the reader" in prompts(space, history, "planner")[0]
    assert "of the planner" in prompts(space, history)[0]
    assert "terminal" not in space.output


@pytest.mark.parametrize("name", preset_names())
def test_preset(toy, name):
    globals()[name.replace("-", "_")](toy)


@pytest.mark.parametrize("name", ["sela", "ai-scientist-v2", "alphaevolve"])
def test_the_tuner_does_without_roles(toy, name):
    text = toy.cli("run", "--system", name, "--agent", "tuner", "--max-experiments", 5).stdout
    assert "so it goes on without" in text
    assert (len(toy.rows()), toy.failures()) == (6, [])


def test_roles_through_the_api_count_toward_cost_and_may_fail(toy, mock):
    steps = [
        Fault("400"),
        Edit("params.py", "A = 5.0", "A = 4.0"),
        "Try B next.",
        Edit("params.py", "B = 5.0", "B = 4.0"),
    ]
    mock.script = lambda request: steps.pop(0)
    prices = {"input": 1, "output": 1}
    toy.configure(
        system="rd-agent", agent={"name": "api", "model": "m", "base_url": f"{mock.url}/v1", "prices": prices}
    )
    toy.cli("run", "--max-experiments", 2)
    assert toy.column("status") == ["keep"] * 3
    assert "Try B next." in toy.prompt(3)
    assert "SEARCH" not in toy.prompt(4)
    assert toy.report()["session"]["cost"] == pytest.approx(sum(e["usage"]["cost"] for e in toy.events("turn_ended")))
    assert toy.events("turn_ended")[2]["usage"]["cost"] > 0


@pytest.mark.parametrize("choice", ["weight", "bandit"])
def test_several_agents(toy, choice):
    good = 'sed -i "s/^A = .*/A = -$AUTORESEARCH_TURN/" params.py'
    toy.env["PATH"] += ":/usr/bin:/bin"
    agents = [{"command": good.replace("A = -", "A = 1"), "weight": 1}, {"command": good, "weight": 3}]
    toy.configure(agent=agents, system={"choice": choice})
    toy.cli("run", "--max-experiments", 8)
    turns = Counter(event["member"] for event in toy.events("turn_began"))
    assert turns == {0: 2, 1: 6} if choice == "weight" else 0 < turns[0] < 3


def test_systems_and_a_preset_of_your_own(toy):
    assert len(preset_names()) == 21
    assert all(name in toy.cli("systems").stdout for name in ["aide", "ml-intern"])
    assert "Left out:" in toy.cli("systems", "glia").stdout
    difference = toy.cli("systems", "aide", "aira").stdout.partition("Where they differ")[2]
    assert ("policy.name" in difference, "policy.drafts" in difference) == (True, False)
    assert "Did you mean `aide`" in toy.cli("systems", "aid", status=2).stderr
    toy.write("mine.yaml", "policy: {name: tree, drafts: 2}\n")
    toy.run("A=4.0", "B=4.0", flags=["--system", "mine.yaml"])
    assert [event["parent"] for event in toy.events("opened")] == [0, 0]
    toy.configure(system={"name": "aide", "policy": {"draft": 2}})
    assert "Did you mean `drafts`" in toy.run("A=1", status=2).stderr
    assert toy.report()["session"]["generative_taste"] == 1


def test_a_population_does_not_bring_back_what_you_undid(toy):
    toy.configure(system={"policy": {"name": "population", "temperature": 0}})
    toy.run("A=1.0", "pass", status=1)
    toy.cli("undo", 1)
    toy.run("B=4.0", experiments=3)
    assert toy.read("params.py").startswith("A = 5.0\nB = 4.0")

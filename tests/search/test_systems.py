"""Every preset lasts a kill, ends on its best, and does what sets it apart.

With --without-presets, each night runs under the default system, and what its test then asserts has to fail.
"""

import itertools
import re
from collections import Counter

import pytest
from llm_mock import CHAT_USAGE, Call, Edit, Fault, Raw, Research, use_api, whole_chat
from spaces import wait_until

from autoresearch.history.events import EVENT
from autoresearch.history.fold import History
from autoresearch.program.systems import preset_names

# Each role says something that its readers can be searched for. A critic objects until it sees second thoughts.
ROLES = """
def call(tool, **arguments):
    import socket
    with socket.socket(socket.AF_UNIX) as runner:
        runner.connect(os.environ['AUTORESEARCH_TOOLS'])
        runner.sendall(json.dumps({'tool': tool, 'arguments': arguments}).encode() + b'\\n')
        return json.loads(runner.makefile().readline())['text']
left = int([0, *re.findall(r'room for about (\\d+)', prompt)][-1])
if role in OWN_ROLES:
    pass
elif role and 'A REJECT sends' in prompt:
    print('APPROVE' if 'second thoughts' in prompt else 'REJECT: think again')
elif role:
    seen = 'I can see code' if Path('params.py').exists() else 'I see nothing'
    print({
        'proposer': '- data: clean it\\n- data: weigh it\\n- model: widen it\\n- training: slow down',
        'prompter': '- one\\n- two\\n- three',
        'reviewer': 'REJECT: too risky' if turn == 3 else 'APPROVE',
        'writer': 'The gain was 123.456.\\n| made | up |\\nIt went well.',
    }.get(role, f'note {turn} of the {role}; {seen}'))
    if 'sent it back' in prompt:
        print('These are second thoughts.')
if role and role not in OWN_ROLES:
    sys.exit()
"""
UP_AND_DOWN = "put('A', round(5 + (turn % 3 - 0.5) * turn / 100 * (1 if turn > 1 else -1), 3))"
THIRD_RUN_HANGS = """import os, time
if os.environ["AUTORESEARCH_SEED"] != "500":  # a trial's
    count = len(os.listdir({folder!r}))
    open(os.path.join({folder!r}, str(count)), "w").close()
    time.sleep(60 * (count == 2))
"""
EVERY_TOOL = ["shell", "trial", "archive", "notebook", "web"]


class Night:
    """A session of one preset, which is killed in its third run."""

    def __init__(self, space, name, request):
        self.space = space
        self.name = name
        self.request = request

    def run(self, experiments, edit=UP_AND_DOWN, own_roles=(), **overrides):
        """`edit` also plays `own_roles`. Without it, the agent is the one in program.md."""
        space = self.space
        is_a_control = self.request.config.getoption("--without-presets")
        system = {"name": self.name, **overrides}
        if is_a_control:
            system = {key: value for key, value in overrides.items() if key not in ("policy", "roles")}
            system |= {"policy": "greedy"} if self.name == "autoresearch" else {"name": "autoresearch"}
        counter = space.base / "runs"
        space.write("score.py", THIRD_RUN_HANGS.format(folder=str(counter)) + space.read("score.py"))
        space.configure(system=system, writable=str(counter))
        flags = ["--max-experiments", experiments]
        if edit:
            flags += space.agent(f"OWN_ROLES = {own_roles!r}\n{ROLES}{edit}")
        runner = space.start("run", *flags)
        wait_until(lambda: len(list(counter.glob("*"))) > 2 or runner.poll() is not None, 200)
        runner.kill()
        runner.wait()
        self.output = space.runner_output + space.cli("run", *flags).stdout
        self.history = History.of(map(EVENT.validate_python, space.events()))
        self.experiments = self.history.experiments[1:]
        self.asked = [experiment.assignment for experiment in self.experiments]
        assert len(space.events("launched")) == 2
        assert len(space.rows()) == len(self.history.judged) == experiments + 1
        assert space.git("diff", "--name-only", self.history.best.commit, "--", "params.py") == ""
        assert space.failures() == []
        assert "The None" not in self.output
        if is_a_control:  # only now, so that a night which merely breaks does not count
            self.request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError))

    def converse(self, experiments, calls=(), long_edit=None, **overrides):
        """With a model that holds conversations, and whose edits get ever worse."""
        self.mock = self.request.getfixturevalue("mock")
        self.speakers = []
        edits = itertools.count(1)

        def script(request):
            *_, prompt = (message["content"] for message in request.body["messages"] if message["role"] == "user")
            is_an_edit = "# Your assignment" in prompt
            self.speakers.append("edit" if is_an_edit else "role")
            if not is_an_edit:
                return f"Words of a role, {len(self.speakers)}."
            if request.results < len(calls):
                return Research(calls, None)
            number = next(edits)
            edit = Edit("params.py", "A = 5.0", f"A = {5 + number}", f"step {number}")
            body = whole_chat(edit)
            message = body["choices"][0]["message"]
            message["content"] = f"My finding {number}.\n{message['content']}"
            return Raw(body | {"usage": CHAT_USAGE | {"prompt_tokens": 70_000}} if number == long_edit else body)

        self.mock.script = script
        use_api(self.space, self.mock)
        self.run(experiments, edit=None, **overrides)

    def requests(self, speaker):
        return [request for request, who in zip(self.mock.requests, self.speakers, strict=True) if who == speaker]

    def prompts(self, role=None):
        return [self.space.prompt(number) for number, turn in self.turns.items() if turn.began.role == role]

    @property
    def turns(self):
        return {number: turn for number, turn in self.history.turns.items() if turn.seconds is not None}

    @property
    def order_of_roles(self):
        return [turn.began.role or "edit" for turn in self.turns.values()]

    def params(self, number):
        return self.space.git("show", f"{self.history.experiments[number].commit}:params.py")


def mark_region(space):
    space.edit("params.py", "A = 5.0\n", "# EVOLVE-BLOCK-START\nA = 5.0\n# EVOLVE-BLOCK-END\n")


def functions(request):
    return [tool["function"]["name"] for tool in request.body.get("tools", [])]


def autoresearch(night):
    night.run(23, "put('A', {1: 4, 2: '1 // 0', 3: '2 // 0'}.get(turn, 5 + turn))")
    assert [e.number for e in night.experiments if e.assignment.strand] == [21, 22, 23]
    assert [e.parent for e in night.experiments] == [0, *[1] * 22]
    assert [a.repairs for a in night.asked if a.repairs] == [2]


def aide(night):
    crash = "put('A', f'{turn} // 0') if turn == 3 or 'Repair #' in prompt else "
    night.run(9, crash + UP_AND_DOWN, policy={"debug": 1})
    assert [a.operator for a in night.asked] == ["draft"] * 5 + ["debug"] * 3 + ["improve"]
    assert [experiment.parent for experiment in night.experiments[:5]] == [0] * 5
    assert night.experiments[8].parent == 1  # the best draft


def aira(night):
    night.run(8, policy={"drafts": 2, "children": 3})
    parents = [experiment.parent for experiment in night.experiments]
    assert parents[:5] == [0] * 5
    assert parents[5] == max(night.experiments[:5], key=lambda experiment: experiment.height).number
    assert all(a.is_pinned and a.policy == "mcts" for a in night.asked)
    assert re.findall(r"(?m)^- #(\d+) ", night.prompts()[5]) == [str(parents[5])]


def aira2(night):
    night.space.configure(tools=EVERY_TOOL)
    night.run(8, policy={"drafts": 2, "crossover": 0.5, "temperature": 2})
    assert any(a.operator == "crossover" and a.others[0] != a.parent for a in night.asked)
    assert any(not night.history.experiments[e.parent].is_kept for e in night.experiments)
    assert ("autoresearch shell" in night.prompts()[-1], "NOTEBOOK" in night.prompts()[-1]) == (True, False)
    assert "no holdout here" in night.output
    assert "gives nobody archive, notebook, web" in night.output


def sela(night):
    night.run(5)
    assert night.order_of_roles[:2] == ["proposer", "edit"]
    data = ["data: clean it", "data: weigh it", "data: clean it"]
    assert [a.direction for a in night.asked] == [*data, "model: widen it", "model: widen it"]


def funsearch(night):
    mark_region(night.space)
    night.run(6)
    assert [a.island for a in night.asked] == [0, 1, 2, 3, 0, 1]
    assert (night.asked[4].others, night.asked[4].terms.regions) == ([0, 1], ["*"])


def alphaevolve(night):
    night.run(5, policy={"migrate_every": 1, "temperature": 0}, roles={"prompter": {"every": 3}})
    assert (night.asked[1].island, night.asked[1].parent) == (1, 1)  # a migrant from island 0
    assert [a.direction for a in night.asked] == [None, None, None, "one", "two"]
    assert all(f"no {lack} here" in night.output for lack in ("marked region", "second agent", "screen"))


def simpletes(night):
    """tests/unit/test_population.py has the value that is passed back."""
    edit = "put('A', [4, 2, 3][turn % 3] - turn / 100); print(os.environ.get('AUTORESEARCH_TEMPERATURE'))"
    night.run(7, edit, policy={"islands": 2, "samples": 3})
    assert [(e.assignment.island, e.parent) for e in night.experiments] == [*[(0, 0)] * 3, *[(1, 0)] * 3, (0, 1)]
    assert night.asked[6].others == [0, 1]  # of the first three samples, only the best has joined
    assert re.findall(r"(?m)^- #(\d+) ", night.prompts()[6]) == ["1", "2", "3"]
    assert {experiment.description for experiment in night.experiments} == {"0.7"}
    night.space.run("B=9.0")
    assert "earlier sessions" not in night.space.prompt(1)


def evox(night):
    edit = """
if role:
    print('{"shown": 0} or rather {"shown": -1}' if '"bolder":1.0' in prompt else '{"bolder": 1}')
else:
    put('A', 4 if turn == 1 else 5 + turn)
"""
    night.run(7, edit, own_roles=["strategist"])
    assert night.order_of_roles[:7] == [*["edit"] * 3, "strategist", "edit", "edit", "strategist"]
    scored = re.findall(r'(?m)^- ([\d.]+): .*"bolder":(\d)', night.prompts("strategist")[1])
    assert [(float(gain) > 0, bolder) for gain, bolder in scored] == [(True, "0"), (False, "1")]
    # The second rewrite changes the first policy, which gained, and not the one at work.
    assert [a.operator for a in night.asked] == [*["improve"] * 3, "bolder", "bolder", "improve", "improve"]
    assert [bool(a.others) for a in night.asked] == [True] * 5 + [False] * 2


def glia(night):
    night.space.configure(tools=EVERY_TOOL)
    night.converse(4, [Call("shell", {"command": "echo $((6 * 7))-measured"})])
    assert night.order_of_roles == ["edit", *["supervisor", "edit"] * 3]
    supervisor = night.requests("role")[-1]
    assert [message["role"] for message in supervisor.body["messages"]] == ["user", "assistant", "user"]
    assert supervisor.conversation.count("My finding 2.") == supervisor.conversation.count("My finding 3.") == 1
    assert (functions(supervisor), "A = " in supervisor.conversation) == ([], False)
    researcher = night.requests("edit")[-1].conversation
    assert researcher.count("42-measured") == 2
    assert all(note in researcher for note in night.history.notes["supervisor"][-2:])


def engram(night):
    night.converse(6, conversation=3)
    assert night.order_of_roles == [*["edit"] * 6, "archivist"]  # within the sixth turn
    [handover] = night.requests("role")
    assert all(f"My finding {number}." in handover.conversation for number in (3, 4, 5))
    successor = night.requests("edit")[-1]
    assert (len(successor.body["messages"]), "archive" in functions(successor)) == (1, True)
    assert night.history.notes["archivist"][0] in successor.conversation
    assert re.findall(r"(?m)^- #(\d+) ", night.prompts()[-1]) == ["3", "4", "5"]


def ml_intern(night):
    night.converse(12, long_edit=11)
    assert [len(request.body["messages"]) for request in night.requests("edit")[2:]] == [*range(1, 18, 2), 1]
    assert "My finding 3." in night.requests("role")[0].conversation
    assert night.history.notes["compactor"][0] in night.prompts()[-1]
    assert [bool(a.correction) for a in night.asked[:5]] == [False] * 3 + [True] * 2
    assert "all changed A" in night.prompts()[-1]


def aar(night):
    edit = """
put('A', {2: '1 // 0', 3: 1}.get(turn, 5 + turn))
open(os.environ['AUTORESEARCH_NOTEBOOK'], 'a').write(f'finding {turn}\\n')
"""
    night.space.run("B=9.0")
    (night.space.root / "results.tsv").unlink()
    night.run(7, edit)
    assert [a.start for a in night.asked] == [0, 0, 0, 1, 2, 3, 4]  # each its own latest, though the third's is best
    assert [a.repairs for a in night.asked if a.repairs] == [2]
    directions = [a.direction for a in night.asked]
    assert (len(set(directions)), directions[:3]) == (3, directions[3:6])
    assert all(part in night.prompts()[3] for part in ("finding 2", "finding 3", "+A = 1\n"))
    assert "earlier sessions" not in night.prompts()[0]


def coral(night):
    night.run(12, "put('A', 1 if turn == 10 else 5 + turn)", policy={"islands": 2})
    assert [a.reminders for a in night.asked[8:]] == [
        ["reflect"],
        ["reflect", "consolidate"],
        ["reflect", "pivot"],
        ["reflect"],  # this one has just gained
    ]
    assert [a.parent for a in night.asked] == [0, 0, *range(1, 11)]
    assert all(part in night.prompts()[10] for part in ("Pivot", "+A = 1\n"))


def rd_agent(night):
    edit = """
if role == 'debugger':
    print('REJECT: it divides by zero' if 'ZeroDivisionError' in call('trial') else 'APPROVE')
elif role == 'author':
    put('A', 4.5 if 'divides by zero' in prompt else 9)
else:
    put('BA'[left % 2], '1 // 0' if left == 5 else left / 2)
"""
    night.run(5, edit, own_roles=["debugger", "author"])
    assert night.order_of_roles[:6] == ["edit", "researcher", "debugger", "author", "debugger", "edit"]
    assert night.params(1).startswith("A = 4.5\n")
    assert "note 2 of the researcher; I can see code" in night.prompts()[0]
    assert [(e.assignment.island, e.parent) for e in night.experiments[:4]] == [(0, 0), (1, 0), (0, 1), (1, 2)]
    assert (night.asked[4].operator, night.asked[4].parent, night.asked[4].others) == ("crossover", 4, [3])


def metagpt(night):
    edit = """
if role == 'tester':
    test = "echo 'import params; print(params.A < 5 and 42)' > $TMPDIR/test.py"
    passes = '42' in call('shell', command=f'{test}; PYTHONPATH=. $AUTORESEARCH_PYTHON -SB $TMPDIR/test.py').split()
    print('APPROVE' if passes else 'REJECT: A is too large')
elif role == 'author':
    put('A', 4 if turn < 10 else turn)
else:
    put('A', 5 + turn if left > 1 else 3)
"""
    night.space.configure(tools=EVERY_TOOL)
    night.run(3, edit, own_roles=["tester", "author"])
    chain = ["edit", "manager", "architect", "project manager", "tester"]  # an edit's turn spans those of its roles
    assert night.order_of_roles == [*chain, "author", "tester", *chain, *["author", "tester"] * 3, *chain]
    assert "of the manager" in night.prompts("architect")[0]
    assert "of the architect" in night.prompts("project manager")[0]
    assert "of the project manager" in night.prompts()[0]
    assert night.space.column("status") == ["keep", "keep", "discard", "keep"]
    assert "the tester says: A is too large" in night.experiments[1].verdict.reason


def autokaggle(night):
    night.space.configure(check="$AUTORESEARCH_PYTHON -S -c 'import params'", tools=EVERY_TOOL)
    night.run(6, "put('A', '1 // 0') if left == 4 else " + UP_AND_DOWN)
    assert [a.phase for a in night.asked] == ["clean"] * 2 + ["features"] * 2 + ["model"] * 2
    assert ["autoresearch shell" in prompt for prompt in night.prompts("planner")] == [True] * 3
    assert (night.experiments[0].verdict.gate, night.experiments[0].runs) == ("review", [])
    assert (night.experiments[2].verdict.gate, night.asked[3].repairs) == ("check", 3)


def agenthpo(night):
    log = "print(f'gradient norm {params.A}')\nprint('progress: 0.5 loss: 77')\nluck ="
    night.space.edit("score.py", "luck =", log)
    night.run(4, "put('A', 5 - turn if turn > 1 else 'B - 9'); print(f'Reason {turn}.\\nlower A')")
    last = night.prompts()[-1]
    assert re.findall(r"(?s)The log of #(\d).*?50% 77.*?gradient norm (\d)", last) == [("2", "3"), ("3", "2")]
    assert re.findall(r"Reason (\d)", last) == ["1", "2", "3"]
    assert [e.verdict.gate for e in night.experiments] == ["scope", None, None, None]


def ai_scientist(night):
    space = night.space
    space.run("A=9.0")
    (space.root / "results.tsv").unlink()
    space.configure(tools=EVERY_TOOL)
    night.run(3, "put('A', 9.0 if turn == 1 else 5 - turn / 10)")
    assert night.order_of_roles[:6] == ["edit", *["researcher", "critic"] * 2, "edit"]
    assert "search of the literature on the web" in night.prompts("critic")[0]
    assert "second thoughts" in night.prompts()[0]
    assert "an earlier session tried this" in night.experiments[0].verdict.reason
    assert night.order_of_roles[-4:] == ["writer", "referee"] * 2
    text = (space.session_folder() / "write-up.md").read_text()
    assert all(part in text for part in ("second thoughts", "(figure left out)", "progress.png", "By the referee"))
    assert "123.456" not in text
    assert "made |" not in text.replace("\\", "")


def ai_scientist_v2(night):
    night.run(5, "put('A', 5 - turn / 10)")
    assert [(a.phase, a.operator) for a in night.asked] == [
        ("make it work", "draft"),
        ("tune", "improve"),
        *[("explore", "improve")] * 2,
        ("ablate", "ablate"),
    ]
    assert (night.asked[1].root, night.asked[1].terms.constants) == (1, ["*"])
    assert "on the web" not in night.prompts("reader")[0]
    assert "no `web` under `tools`" in night.output


def agent_lab(night):
    night.space.configure(tools=EVERY_TOOL)
    night.run(3)
    assert night.order_of_roles[:6] == ["reader", *["planner", "postdoc"] * 2, "edit"]
    assert "search the literature on the web" in night.prompts("reader")[0]
    assert "think again" in night.prompts("planner")[1]
    assert "second thoughts" in night.prompts()[0]
    assert night.order_of_roles[-4:] == ["writer", "referee"] * 2
    assert all(f"no {lack}" in night.output for lack in ("terminal", "reference file"))


def ai_researcher(night):
    night.space.write("references/paper.md", "Smaller is better.")
    night.space.configure(tools=EVERY_TOOL)
    edit = """
if role == 'advisor':
    print('APPROVE' if '+B = ' in prompt else 'REJECT: the plan needs B too')
elif role == 'author':
    put('B', 5 - turn / 10 if 'needs B too' in prompt else 9)
else:
    put('A', 5 - turn / 10)
"""
    night.run(2, edit, own_roles=["advisor", "author"])
    assert night.order_of_roles[:6] == ["reader", "planner", "edit", "advisor", "author", "advisor"]
    assert night.params(1).startswith("A = 4.7\nB = 4.5\n")
    assert all(part in night.prompts("reader")[0] for part in ("Smaller is better.", "literature on the web"))
    assert "of the reader" in night.prompts("planner")[0]
    assert all(f"of the {role}" in night.prompts("advisor")[0] for role in ("reader", "planner"))
    assert "terminal" not in night.output


@pytest.mark.parametrize("name", preset_names())
def test_preset(toy, name, request):
    globals()[name.replace("-", "_")](Night(toy, name, request))


def test_greedy_drafts_from_the_baseline_on_a_stall_if_asked(toy):
    toy.configure(system={"policy": {"draft_after": 3}})
    toy.run("A=4", "put('A', 5 + turn)", experiments=6)
    assert [event["parent"] for event in toy.events("opened")] == [0, 1, 1, 1, 0, 1]
    assert ["Draft an approach" in toy.prompt(turn) for turn in (4, 5, 6)] == [False, True, False]


def test_phases_and_roles_have_their_own_tools_and_temperature(toy, mock):
    phases = [
        {"name": "read", "tools": ["web", "archive"], "temperature": 1.2},
        {"name": "usual"},
        {"name": "alone", "tools": "none", "temperature": 0},
    ]
    adviser = {"when": "start", "prompt": "Advise.", "uses": ["web", "shell"], "tools": "read", "temperature": 0.1}
    system = {"tools": ["notebook", "trial"], "temperature": 0.5, "phases": phases, "roles": {"adviser": adviser}}
    use_api(toy, mock)
    toy.configure(tools=["web", "archive", "notebook"], system=system)
    edits = [Edit("params.py", "A = 5.0", f"A = {value}") for value in (6, 7, 8)]
    mock.play("Look at A.", edits[0], Research([Call("archive", {})], edits[1]), edits[2])
    toy.cli("run", "--max-experiments", 3)
    assert [(functions(r), "web_search_options" in r.body, r.body["temperature"]) for r in mock.requests] == [
        ([], True, 0.1),
        (["archive", "edit"], True, 1.2),
        *[(["notebook", "edit"], False, 0.5)] * 2,
        ([], False, 0),
    ]
    assert "There is no tool `archive`" in mock.requests[3].conversation


def test_a_model_that_refuses_a_temperature_is_asked_without(toy, mock):
    refusal = Raw({"error": {"message": "Unsupported value: 'temperature' does not support 0.7"}}, 400)
    mock.script = lambda request: refusal if "temperature" in request.body else Edit("params.py", "A = 5.0", "A = 4")
    use_api(toy, mock)
    toy.cli("run", "--system", "simpletes", "--max-experiments", 1)
    assert (toy.column("status"), toy.failures(), len(mock.requests)) == (["keep", "keep"], [], 2)


def test_an_agent_that_cannot_resume_hands_over_too_and_finds_the_rest_in_a_file(toy):
    toy.configure(system={"name": "engram", "conversation": 2, "recent": 1})
    edit = "assert turn < 2 or '#1' in open('.autoresearch/archive.md').read(); put('A', 5 + turn)"
    toy.run(edit, edit, edit, "print(f'digest by the {role}')", experiments=3)
    assert toy.failures() == []
    assert "digest by the archivist" in toy.prompt(3)
    assert re.findall(r"(?m)^- #(\d+) ", toy.prompt(3)) == ["2"]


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
    agent = {"name": "api", "model": "m", "base_url": f"{mock.url}/v1", "prices": prices}
    toy.configure(system={"roles": ["researcher"]}, agent=agent, review=False)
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
    assert len(preset_names()) == 22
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

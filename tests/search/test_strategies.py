"""Each family holds an agent that ignores it. Plateaus, repeats and memory."""

import json
import shlex

import pytest
from spaces import PARAMS

KNOBS = "LR = 1.0\nBATCH = 1.0\nDEPTH = 1.0\nWARMUP = 1.0\nDROPOUT = 1.0\n"


def append(code):
    return f"open('params.py', 'a').write({code + chr(10)!r}); print('more code')"


def assignments(space):
    return [event["assignment"] for event in space.events("turn_began") if "assignment" in event]


@pytest.fixture
def knobs(toy):
    toy.write("params.py", PARAMS + KNOBS)
    toy.edit("score.py", "params.A + params.B", "params.A + params.B + params.LR + params.BATCH + params.DEPTH")
    toy.write("score.py", toy.read("score.py") + "print('peak_vram_mb:', 1024 * (11 - params.A))\n")
    return toy


def test_scope_of_categories_constants_and_memory(knobs):
    knobs.configure(strategy={"scope": {"categories": ["optimizer"], "constants": True}})
    lie = "put('DEPTH', 0.1); print(json.dumps({'description': 'a rate', 'category': 'optimiser'}))"
    knobs.run(lie, append("LR = LR / 2"), "LR=0.5")
    assert knobs.column("status") == ["keep", "discard", "discard", "keep"]
    assert "its diff is in size" in knobs.reasons()[1]
    assert "only the values of constants" in knobs.reasons()[2]
    assert knobs.runs() == [(0, 1), (3, 1)]
    assert "Stay within these categories: optimiser" in knobs.prompt(1)
    knobs.configure(strategy={"scope": {"memory_gb": 7}})
    knobs.run("A=3.0", "A=4.5")
    assert "memory_gb is 8, and the cap is 7" in knobs.reasons()[1]
    assert knobs.column("status")[-2:] == ["discard", "keep"]


def test_scope_of_regions(toy):
    toy.edit("params.py", "B = 5.0\n", "# autoresearch: begin b\nB = 5.0\n# autoresearch: end\n")
    toy.configure(strategy={"scope": {"regions": "b"}})
    widen = "Path('params.py').write_text('# autoresearch: begin b\\n' + open('params.py').read())"
    toy.run("A=1.0", widen + "; put('A', 2.0)", "B=1.0")
    assert toy.column("status") == ["keep", "discard", "discard", "keep"]


def test_hypotheses_are_worked_through_and_settled(knobs):
    knobs.configure(strategy="hypotheses")
    listed = "# Hypotheses\n\n- Halve `LR`: the loss\n  is spiky.\n- A larger batch, because gradients are noisy.\n"
    knobs.write("program.md", knobs.read("program.md") + listed)
    own = "put('A', 4.0); print(json.dumps({'description': 'a', 'hypothesis': 'A is a cost'}))"
    knobs.run("A=1.0", "LR=0.5", "BATCH=2.0", "A=2.0", own)
    assert "does not touch LR" in knobs.reasons()[1]
    assert "no hypothesis" in knobs.reasons()[4]
    assert "Test this hypothesis, and no other: Halve `LR`: the loss is spiky." in knobs.prompt(2)
    standings = [(h["standing"], h["experiments"]) for h in knobs.report()["session"]["hypotheses"]]
    assert standings == [("supported", [1, 2]), ("refuted", [3]), ("supported", [5])]


@pytest.mark.parametrize("overlap", [False, True])
def test_diversity_ends_a_streak_whatever_the_agent_calls_it(knobs, overlap):
    knobs.configure(strategy=["diversity"], overlap=overlap)
    same = "put('LR', 1 + turn); print(json.dumps({'description': 'x', 'category': f'kind {turn}'}))"
    knobs.run(*[same] * 9, "DEPTH=0.5", experiments=10)
    assert max(number for number, _ in knobs.runs() if number < 10) <= 8
    assert "its diff is in optimiser" in " ".join(knobs.reasons())
    assert assignments(knobs)[8]["category"] in ("batch", "size", "schedule", "regularisation")
    assert knobs.report()["best"] == 12.5


def test_diversity_asks_for_enough_categories(knobs):
    knobs.configure(strategy={"diversity": {"categories": 3, "span": 3}})
    knobs.run("LR=2.0", "BATCH=2.0", "LR=3.0")
    assert assignments(knobs)[2]["terms"]["not_categories"] == ["batch", "optimiser"]
    assert "scope gate" in knobs.reasons()[3]


def test_simplicity(toy):
    lines = "".join(f"x{n} = max(1, 2) + len([3])\n" for n in range(30))
    toy.write("params.py", PARAMS + "unused = [n * n for n in range(10) if n % 2]\n")
    toy.edit("score.py", "+ luck", "+ int(seed) % 3")  # a noise of 1
    toy.configure(rigor="balanced", strategy={"simplicity": {"large_gain": "4 noise"}})
    delete = f"Path('params.py').write_text({PARAMS!r}); put('A', {{}})"
    toy.run(
        delete.format(7.0), delete.format(5.5), "put('A', 2.5); " + append(lines), "put('A', 1.0); " + append(lines)
    )
    assert toy.column("status") == ["keep", "discard", "keep", "discard", "keep"]
    assert "shorter" in toy.reasons()[2]
    assert "lines, so it must gain at least" in toy.reasons()[3]


def test_curriculum(knobs):
    knobs.configure(strategy={"curriculum": {"categories": 1, "thresholds": [0.3, 0.1, 0.01]}})
    explore = ["LR=0.5", "BATCH=0.8", "DEPTH=1.1"]
    refine = ["BATCH=0.1", "LR=0.3", "LR=0.25", "LR=0.4", "LR=0.45"]
    assert "will be short" in knobs.run(*explore, *refine, "A=1.0", "LR=0.28").stdout
    assert [a["phase"] for a in assignments(knobs)] == ["explore"] * 3 + ["refine"] * 5 + ["verify"] * 2
    assert [a["operator"] for a in assignments(knobs)[-2:]] == ["combine", "ablate"]
    assert [n for n, status in enumerate(knobs.column("status")) if status == "keep"] == [0, 1, 5, 10]
    reasons = knobs.reasons()
    assert "threshold, 0.30" in reasons[2]
    assert "this turn was for optimiser" in reasons[4]
    assert "does not touch" in reasons[9]


def test_a_plateau_changes_the_assignment(knobs):
    knobs.run("LR=0.5", "BATCH=1.1", "put('DEPTH', 1 + turn / 10)", experiments=15)
    asked = assignments(knobs)
    assert [a["operator"] for a in asked[10:]] == ["improve", "explore", "bolder", "ablate", "explore"]
    assert asked[13]["others"] == [1]
    assert "+LR = 0.5" in knobs.prompt(14)


def test_the_tuner_keeps_to_the_strategy_and_starts_from_memory(knobs):
    knobs.configure(strategy={"scope": {"constants": ["LR", "BATCH"]}, "diversity": {"streak": 1, "categories": 2}})
    knobs.cli("run", "--agent", "tuner", "--max-experiments", 6)
    assert not any("gate" in reason for reason in knobs.reasons())
    assert {description.split()[0] for description in knobs.column("description")[1:]} == {"LR", "BATCH"}
    best = knobs.report()["best"]
    knobs.git("checkout", "-q", "-b", "again", "refs/autoresearch/" + knobs.events()[0]["tag"] + "/0")
    knobs.configure(strategy=None)
    knobs.cli("run", "--agent", "tuner", "--max-experiments", 1)
    assert knobs.report()["best"] == best < 13


@pytest.mark.parametrize(
    ("strategy", "agent", "message"),
    [
        ("divrsity", None, "Did you mean `diversity`?"),
        ({"diversity": {"streek": 3}}, None, "Did you mean `streak`?"),
        ({"scope": "attention", "diversity": True}, None, "`diversity` needs 5 categories, and `scope` allows 1"),
        ({"scope": {"regions": True}}, None, "none is marked"),
        ({"scope": {"constants": "SLEP"}}, None, "Did you mean `SLEEP`?"),
        ({"simplicity": {"large_gain": "much"}}, None, "like `2 noise`"),
        ("hypotheses", "tuner", "the tuner cannot test"),
    ],
)
def test_an_impossible_strategy_fails_at_the_start(toy, strategy, agent, message):
    toy.configure(strategy=strategy)
    assert message in toy.cli("run", *(["--agent", agent] if agent else toy.agent("A=1")), status=2).stderr
    assert not toy.events()


def test_comments_and_layout_make_no_new_candidate(toy):
    toy.run("A=6.0", "A=(6.0)  # again", append("# a remark"), "A=4.0", experiments=2)
    assert toy.runs() == [(0, 1), (1, 1), (2, 1)]
    assert "repeats #1 set A=6.0 [diff: A 5.0 -> 6.0]: discard, worse by 1.00" in toy.prompt(3)
    assert "nothing but comments or layout" in toy.prompt(4)


def test_a_second_session_builds_on_the_first(toy):
    toy.configure(holdout="echo loss: 77.125")
    toy.run("A=4.0", "B=7.0", "B=1/0")
    toy.write("program.md", toy.read("program.md") + "Leave A alone now.\n" + "More advice. " * 20)
    toy.run("assert 'A = 4.0' in open('params.py').read(); put('B', 1.0)")
    prompt = toy.prompt(1)
    memory = prompt.partition("# From earlier sessions")[2].partition("# So far")[0]
    assert all(
        part in memory for part in ("5.0 -> 4.0]: 1.00 better", "7.0]: 2.00 worse", "ZeroDivisionError", "A: 4.0 kept")
    )
    assert "Leave A alone now." in prompt
    assert "77.1" not in prompt + toy.cli("report", "--memory").stdout
    assert "*" not in memory
    assert len(memory) < len(prompt) / 2
    assert "Versions of program.md" in toy.cli("report").stdout

    toy.write("../old.tsv", "commit\tloss\tstatus\tdescription\na\t3\tkeep\tbaseline\nb\t1\tkeep\tan old trick\n")
    toy.configure(memory="../old.tsv", env={"OTHER": "data"})
    toy.run("B=9.0")
    assert all(
        part in toy.prompt(1)
        for part in ("an old trick: 2.00 better*", "4.00 better, but suspicious", "other hardware")
    )
    toy.configure(memory=False)
    toy.run("B=8.0")
    assert "earlier sessions" not in toy.prompt(1)


def test_the_strategy_is_read_again_before_each_turn(toy):
    toy.configure(confine=False)
    steer = f"p = Path({str(toy.root / 'program.md')!r})\n"
    steer += "p.write_text(p.read_text().replace('---', '---\\nstrategy: scope', 1))"
    toy.run(steer + "; put('A', 6.0)", append("A = A - 1"))
    assert "only the values of constants" in toy.reasons()[2]
    assert len(list(toy.session_folder().glob("programs/*.md"))) == 2


def test_suggest_changes_only_the_prose_and_only_if_accepted(toy):
    toy.run("A=4.0")
    before = toy.read("program.md")
    edit = "assert '1.00 better' in prompt; p = Path('program.md')\n"
    edit += "p.write_text(p.read_text().replace('minimize', 'maximize') + 'Lower A further.')"
    text = toy.cli("report", "--suggest", *toy.agent(edit)).stdout
    assert "+Lower A further." in text
    assert "front matter are left out" in text
    assert toy.read("program.md") == before
    assert toy.read(".autoresearch/suggested.md") == before + "Lower A further.\n"
    assert "+Kept. The gain repeats" in toy.cli("report", "--suggest", "--agent", "tuner").stdout


@pytest.mark.parametrize("name", ["scope", "hypotheses", "diversity", "simplicity", "curriculum", "recommended"])
def test_each_template_runs(knobs, name):
    knobs.cli("init", "--strategy", name)
    knobs.run("put('LR', 0.5); print(json.dumps({'description': 'x', 'hypothesis': 'y'}))")
    assert f"strategy: {name}" in " ".join(knobs.read("program.md").split())
    assert knobs.column("status") == ["keep", "keep"]


def test_a_template_sets_an_earlier_strategy_aside(toy):
    toy.edit("program.md", "metric:", "strategy:\n  # mine\n  scope:\n\n    constants: [A]\nmetric:")
    for _ in range(2):
        toy.cli("init", "--strategy", "recommended")
    program = toy.read("program.md")
    assert "# strategy:\n#   # mine\n#   scope:\n\n#     constants: [A]\nmetric:" in program
    assert (program.count("\nstrategy: recommended"), program.count("# Phases")) == (1, 1)
    toy.run("A=4.0", experiments=0)


def test_compare_finds_a_planted_difference_and_resumes(toy):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.1")
    toy.write("bold.md", toy.read("program.md") + "Be bold.\n")
    agent = toy.agent("put('A', 5 - turn * (2 if 'Be bold' in prompt else 0.5))")
    command = ["compare", "program.md", "bold.md", *agent, "--runs", 2, "--json"]
    toy.cli(*command, "--repeats", 2)
    journals = {path: path.read_bytes() for path in toy.root.glob(".autoresearch/compare/**/journal.jsonl")}
    result = json.loads(toy.cli(*command, "--repeats", 3).stdout)
    assert len(journals) == 4
    assert all(path.read_bytes() == data for path, data in journals.items())
    assert result["finding"] == "bold.md is better than program.md"
    plain, bold = result["arms"]
    assert bold["difference"]["low"] < 3 < bold["difference"]["high"]
    assert len(set(plain["gains"])) == 3  # each repeat has seeds of its own
    assert (toy.git("branch", "--show-current"), (toy.root / "results.tsv").exists()) == ("main", False)
    assert "bold.md is better" in toy.cli(*command[:-1], "--repeats", 3).stdout
    toy.edit("bold.md", "minimize", "maximize")
    assert "differs from program.md in `direction`" in toy.cli(*command, status=2).stderr


def test_compare_hides_the_originals_and_takes_an_untracked_system(toy):
    toy.write("answers.txt", "secret")
    toy.configure(hidden="answers.txt")
    toy.commit()
    toy.write("mine.yaml", "policy: tree\n")
    toy.env["AUTORESEARCH_AGENT"] = "tuner"
    peek = f"put('A', 9.0 if os.system('cat ' + {shlex.quote(str(toy.root / 'answers.txt'))!r}) else 1.0)"
    systems = ["--system", "autoresearch", "--system", "mine.yaml"]
    result = json.loads(toy.cli("compare", *systems, *toy.agent(peek), "--runs", 2, "--repeats", 2, "--json").stdout)
    assert [(arm["name"], arm["gains"]) for arm in result["arms"]] == [("autoresearch", [0, 0]), ("mine.yaml", [0, 0])]


def test_an_arm_sees_what_it_would_in_a_night_and_spends_its_whole_budget(toy):
    toy.write("score.py", toy.read("score.py") + "print('feedback: go lower')\n")
    toy.configure(target=4.5, rigor="fast")
    toy.commit()
    toy.write("numbers.md", toy.read("program.md").replace("metric:", "feedback: numbers\nmetric:"))
    agent = toy.agent("put('A', 5 - turn * (1 if 'go lower' in prompt else 0.25))")
    command = ["compare", "program.md", "numbers.md", *agent, "--runs", 6, "--repeats", 2, "--json"]
    text, numbers = (arm["gains"][0] for arm in json.loads(toy.cli(*command).stdout)["arms"])
    assert text == pytest.approx(4 * numbers)
    assert text > 1
    toy.edit("numbers.md", "metric:", "build: make\nmetric:")
    assert "differs from program.md in `build`" in toy.cli(*command, status=2).stderr


def test_a_refusal_on_one_turns_terms_does_not_ban_the_edit(toy):
    toy.configure(strategy="hypotheses")
    toy.run("A=4.0", "put('A', 4.0); print(json.dumps({'description': 'a', 'hypothesis': 'less is more'}))")
    assert toy.column("status") == ["keep", "discard", "keep"]


def test_a_cap_on_what_is_never_printed_is_an_error_also_on_resume(toy):
    toy.configure(strategy={"scope": {"memory_gb": 1}})
    for _ in range(2):
        assert "does not print" in toy.run("A=4.0", status=2).stderr

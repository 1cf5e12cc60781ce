"""`init` as a new user meets it, and the test of the evaluator that it shares with `doctor`."""

import re

import pytest
from designs import DESIGN, HONEST, PYTHON
from spaces import PROJECT, in_a_terminal

from autoresearch.program.program import load

BENCH = "import params\nprint('loss:', params.A + 1)\nprint('size: 3')\n"
OWN = ["--edit", "params.py", "--run", f"{PYTHON} bench.py"]
LOSS = ["--metric", "loss", "--direction", "min"]


@pytest.fixture
def own(space):
    """A user's folder, with no repository."""
    space.write("params.py", "A = 5.0\n")
    space.write("bench.py", BENCH)
    return space


def findings(done):
    return {
        subject: f"{state}: {text}" for state, subject, text in re.findall(r"(?m)^(\w+) +(\w+)  +(.*)", done.stdout)
    }


def test_an_empty_folder_gets_the_nanogpt_workspace_once(space):
    space.cli("init")
    ideas = [f"ideas/{path.name}" for path in (PROJECT / "ideas").iterdir()]
    for name in ("program.md", "train.py", "prepare.py", *ideas):
        assert space.git("show", f"HEAD:{name}") == (PROJECT / name).read_text().rstrip()
    assert (space.rows(), space.git("status", "--porcelain")) == ([], "")
    assert "overwrites nothing" in space.cli("init", status=2).stderr


def test_an_example_keeps_out_of_a_folder_that_is_in_use(own):
    assert "Next: cd circles && autoresearch run" in own.cli("init", "--example", "circles", "--quick").stdout
    assert (own.root / "circles/.git").is_dir()
    assert not (own.root / ".git").exists()
    assert "overwrites nothing" in own.cli("init", "--example", "circles", status=2).stderr


def test_from_a_plain_folder_to_a_verdict(own):
    for name in (".env", "credentials.json", "build/out.o"):
        own.write(name, "")
    assert findings(own.cli("init", *OWN, *LOSS))["score"] == "ok: loss is 6.000000"
    assert own.git("ls-files").split() == ["bench.py", "params.py", "program.md"]
    headings = re.findall("(?m)^# (.*)", own.read("program.md"))
    assert headings == ["Goal", "Context", "Rules", "Ideas to start from"]
    own.configure(rigor="fast")
    own.edit("program.md", "# Goal\n", "# Goal\nBe small: {{ 1 }}\n")
    own.run("A=4.0")
    assert own.column("score") == ["6.000000", "5.000000"]
    assert "Be small: {{ 1 }}" in own.prompt(1)


@pytest.mark.parametrize("strategy", [[], ["--strategy", "simplicity"], ["--strategy", "recommended"]])
def test_the_program_asks_for_less_code_only_where_that_is_kept(own, strategy):
    own.write("params.py", "A = 5.0\nUNUSED = sorted([3, 1, 2] + [5, 4])[::-1]\n")
    own.cli("init", *OWN, *LOSS, *strategy, "--quick")
    is_asked_for = bool(re.search("simpler|less code", own.read("program.md")))
    reply = "print(json.dumps({'description': 'delete UNUSED', 'hypothesis': 'nothing reads it'}))"
    own.run(f"Path('params.py').write_text('A = 5.0\\n'); {reply}")
    assert is_asked_for == (own.column("status")[1] == "keep") == bool(strategy)


def test_in_a_terminal_it_asks_and_offers_the_numbers(own):
    done = in_a_terminal(own, "init", typed=f"params.py\n{PYTHON} bench.py\nlos\n1\nlower\n")
    assert "  1. loss: 6\n  2. size: 3" in done.stdout
    assert "Did you mean `loss`?" in done.stdout
    task = load(own.root / "program.md").settings.task
    assert (task.edit, task.metric, task.direction) == (["params.py"], "loss", "minimize")


def test_untracked_code_is_staged_and_data_linked_and_no_branch_moves(space):
    space.write("params.py", "A = 5.0\n")
    space.write(".gitignore", "data/\n")
    space.write("results.tsv", "name\tage\nx\t1\n")
    space.commit()
    head = space.git("rev-parse", "HEAD")
    space.write("data/n.txt", "2")
    space.write("helper.py", "N = int(open('data/n.txt').read())\n")
    space.write("bench.py", "import helper, params\nprint('took: ', params.A * helper.N, 'ms')\n")
    space.write("notes.txt", "mine")
    assert "unless `link` names it: notes.txt." in space.cli("init", *OWN, "--direction", "min").stdout
    settings = load(space.root / "program.md").settings
    assert (settings.metric, settings.link, settings.overlap) == ("took", ["data"], False)
    assert settings.results == "autoresearch.tsv"
    assert space.git("rev-parse", "HEAD") == head
    assert space.git("diff", "--cached", "--name-only").split() == ["bench.py", "helper.py"]


def test_several_files_may_follow_edit_or_be_joined_by_commas(own):
    own.cli("init", "--edit", own.root / "params.py", "a.py, b.py", "--run", "true", *LOSS, "--quick")
    assert load(own.root / "program.md").settings.edit == ["params.py", "a.py", "b.py"]


def test_a_generated_module_that_git_ignores_is_linked(own):
    own.write(".gitignore", "_version.py\n")
    own.write("lib/_version.py", "")
    own.write("lib/__init__.py", "from . import _version\n")
    own.edit("params.py", "A =", "import lib\nA =")
    own.cli("init", *OWN, "--edit", "lib/*.py", *LOSS)
    assert load(own.root / "program.md").settings.link == ["lib/_version.py"]


def test_the_users_text_stays_text(own):
    command = "echo 'a: b' # \"$X\" {no}\n---\nexit"
    own.cli("init", "--edit", "*.py", "--run", command, "--metric", "null", "--direction", "max", "--quick")
    task = load(own.root / "program.md").settings.task
    assert (task.edit, task.run, task.metric) == (["*.py"], command, "null")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --edit"),
        (OWN, "1. loss: 6"),
        ([*OWN, "--metric", "loss", "--direction", "up"], "--direction: 'up' is not known"),
        ([*OWN, "--metric", "los", "--direction", "min"], "it printed loss, size"),
        (["--edit", "params.py", "--run", "echo 5"], "printed no named number"),
        (["--edit", "params.py", "--run", "echo loss: 1", *LOSS], "the evaluator ignores what is there"),
        (["--edit", "params.py", "--run", "echo loss: 1; exit 1", *LOSS], "end the command with `|| true`"),
        (["--example", "circle"], "Did you mean `circles`?"),
        (["--example", "speed", "--run", "x"], "Choose one"),
        (["--ask", "Why?", "--agent", "tuner"], "needs a language model"),
    ],
)
def test_a_mistake_is_explained_and_no_program_written(own, flags, message):
    assert message in own.cli("init", *flags, status=2).text
    assert not (own.root / "program.md").exists()


def test_doctor_measures_the_noise_and_finds_a_file_that_is_not_used(toy):
    toy.edit("params.py", "NOISE = 0", "NOISE = 0.1")
    toy.write("spare.py", "B = 1\n")
    toy.configure(edit=["params.py", "spare.py"], rigor="balanced", holdout="exit 3")
    found = findings(toy.cli("doctor", "--agent", "tuner", status=2))
    noise, smallest = map(float, re.search(r"ok: (\S+) over .* about (\S+)", found["noise"]).groups())
    assert 0.01 < noise < 0.3
    assert smallest == pytest.approx(1.17 * noise, rel=0.1)  # runs are cheap, so it may have eight
    assert "is used" in found["seed"]
    assert found["breakage"].startswith("warning: with rubbish in spare.py alone")
    assert found["holdout"].startswith("failed")


def test_doctor_finds_an_evaluator_that_rewards_a_broken_file(toy):
    toy.configure(run=f"if {PYTHON} params.py; then echo loss: 9; else echo loss: 1; fi")
    assert "loss improves to 1.0" in findings(toy.cli("doctor", "--agent", "tuner", status=2))["breakage"]


def test_a_score_with_no_further_to_fall_is_only_a_warning(own):
    done = own.cli("init", "--edit", "params.py", "--run", "echo passed: 0", "--direction", "max")
    assert findings(done)["breakage"].startswith("warning: with rubbish in params.py, passed is still 0")


BLIND = "print('correct: PASS')\nprint('error: 1')\nprint()\n"
QUESTION = ["init", "--ask", "What is the root of two?", "--agent", "api", "--model", "mock"]


def design(**files):
    files = {"program_md": DESIGN, "guess_py": "X = 1.0\n", "evaluate_py": HONEST} | files
    return "".join(f"{name.replace('_', '.')}\n```\n{text}```\n" for name, text in files.items())


@pytest.fixture
def asking(space, mock):
    space.env |= {"OPENAI_BASE_URL": f"{mock.url}/v1", "OPENAI_API_KEY": "dummy"}
    return space


def told(mock, number):
    return mock.requests[number].body["messages"][0]["content"]


def test_ask_catches_an_evaluator_that_ignores_the_file_and_yields_a_workspace_that_runs(asking, mock):
    mock.play(design(evaluate_py=BLIND), design(evaluate_py="import guess\n" + BLIND), design())
    text = asking.cli(*QUESTION, "--yes").stdout
    assert "with rubbish in guess.py, error is still 1.0" in told(mock, 1)
    assert "with nothing in guess.py, error is still 1.0" in told(mock, 2)
    assert text.index(HONEST) < text.rindex("error is 1.0")
    assert asking.git("show", "HEAD:evaluate.py") == HONEST.strip()
    asking.configure(rigor="fast")
    asking.run("put('X', 1.4, 'guess.py')")
    assert asking.report()["checked"]["gain"] == pytest.approx(0.96)


def test_ask_runs_nothing_until_the_user_has_seen_it(asking, mock):
    asking.write("mine.py", "MINE = 1\n")
    asking.write("results.tsv", "name\tage\n")
    unconfined = design(program_md=DESIGN.replace("metric:", "setup: touch ran\nmetric:"))
    mock.play(design(mine_py="MINE = 2\n"), unconfined, design(program_md="\n" + DESIGN))
    done = asking.cli(*QUESTION, status=2)
    assert HONEST in done.stdout
    assert "mine.py is the user's" in told(mock, 1)
    assert "not yours to set: setup" in told(mock, 2)
    assert not (asking.root / ".autoresearch/evaluator.log").exists()
    assert sorted(path.name for path in asking.root.iterdir()) == [".autoresearch", ".git", "mine.py", "results.tsv"]

    assert "Adopted" in in_a_terminal(asking, *QUESTION, typed="y\n").stdout
    assert (len(mock.requests), asking.read("evaluate.py"), asking.read("mine.py")) == (3, HONEST, "MINE = 1\n")
    assert load(asking.root / "program.md").settings.results == "autoresearch.tsv"


def test_ask_says_when_there_is_no_honest_score(space):
    done = space.cli("init", "--ask", "Is my poem good?", "--agent-command", "echo Taste. > no_score.md", status=1)
    assert "no honest score, says the agent:\n\nTaste." in done.stderr
    assert not (space.root / "program.md").exists()


def test_the_skill_is_written_where_agents_look(space):
    space.cli("init", "--skill")
    assert space.read(".claude/skills/autoresearch/SKILL.md").startswith("---\nname: autoresearch\ndescription: ")
    space.write(".agents/skills/autoresearch/SKILL.md", "mine")
    assert "overwrites nothing" in space.cli("init", "--skill", status=2).stderr

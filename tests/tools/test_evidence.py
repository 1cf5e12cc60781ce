"""What the agent reads and remembers: the prompt, the archive and the notebook. Nothing sealed is in them."""

import json

import pytest
from llm_mock import Edit, Raw, endless_ideas, use_api

from autoresearch.tools.notebook import LONGEST, bounded, merge

SCORER = """\
import os, sys, params
print("progress: 0.0 loss: 9")
print(f"progress: 1.0 loss: {params.A}")
print("feedback: the slow case is", params.A)
print("remark of the run")
print(f"size: {2 * params.A}")
print(f"loss: {params.A + params.B}")
"""
# Prints all that the agent is given, through every tool.
DUMP = """
for path in sorted(Path(os.environ['AUTORESEARCH_ARCHIVE']).rglob('*.*')):
    print('FILE', path.parent.name, path.name, path.read_text().replace('\\n', ' '), file=sys.stderr)
"""
NOTEBOOK = "Path(os.environ['AUTORESEARCH_NOTEBOOK'])"


def idea(value, hypothesis):
    return f"put('A', {value}); print(json.dumps({{'description': 'A {value}', 'hypothesis': {hypothesis!r}}}))"


def output(toy, turn):
    return (toy.session_folder() / f"turns/{turn:04d}/output.log").read_text()


@pytest.fixture
def wordy(toy):
    toy.write("score.py", SCORER)
    toy.commit()
    return toy


def test_the_prompt_sets_each_result_beside_its_hypothesis_and_the_best(wordy):
    wordy.run(idea(4.0, "less is more"), idea(7.0, "more is more"), "A=3.0")
    prompt = wordy.prompt(3)
    assert "\n  The hypothesis was: less is more\n- #2 A 7.0" in prompt
    assert "size 14 (best 8)" in prompt
    assert "0% 9 (+0), 100% 7 (+3)" in prompt
    assert "feedback: the slow case is 4.0" in prompt
    assert "feedback: the slow case is 7.0" in prompt


def test_the_archive_and_the_notebook_last_from_night_to_night(wordy):
    wordy.run(f"{NOTEBOOK}.write_text('A is <b>the</b> lever'); {idea(4.0, 'less is more')}", flags=["--tag", "one"])
    wordy.run(f"{NOTEBOOK}.open('a').write('B next')", f"{DUMP}put('B', 6.0)", experiments=1, flags=["--tag", "two"])
    assert "A is <b>the</b> lever\nB next\n" in wordy.prompt(2)
    files = {tuple(line.split()[1:3]): line for line in output(wordy, 2).splitlines() if line.startswith("FILE")}
    expected = {
        "diff.patch": "-A = 5.0 +A = 4.0",
        "hypothesis.txt": "less is more",
        "verdict.txt": "A 4.0 keep: ",
        "metrics.txt": "size: 8",
        "curve.tsv": "1.0\t4.0",
        "feedback.txt": "the slow case is 4.0",
        "output.txt": "remark of the run",
    }
    assert [name for name, text in expected.items() if text not in files["one-1", name]] == []
    assert ("two-0", "verdict.txt") in files
    assert "A is <b>the</b> lever" in wordy.cli("report").stdout
    wordy.cli("report", "--html", "page.html")
    assert r"A is \u003cb>the\u003c/b> lever" in wordy.read("page.html")

    wordy.configure(memory=False)
    wordy.run(f"{DUMP}put('B', 7.0)")
    assert "lever" not in wordy.prompt(1)
    assert "one-1" not in output(wordy, 1)


def test_notes_of_parallel_turns_all_stay(toy):
    toy.configure(workers=3, overlap=True)
    toy.run(f"{NOTEBOOK}.open('a').write(f'note {{turn}}\\n'); time.sleep(0.3); put('A', 5 + turn)", experiments=6)
    assert sorted(toy.report()["session"]["notebook"].splitlines()) == [f"note {turn}" for turn in range(1, 7)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_notebook_in_any_form_or_size(toy, encoding):
    toy.run(
        f"{NOTEBOOK}.write_bytes('größer\\r\\n'.encode({encoding!r})); put('A', 6.0)",
        f"{NOTEBOOK}.write_text('old\\n' * 10**6 + 'newest'); put('A', 7.0)",
        f"{NOTEBOOK}.unlink(); os.mkfifo({NOTEBOOK}); put('A', 8.0)",
    )
    assert "```\ngrößer\n```" in toy.prompt(2)
    notebook = toy.report()["session"]["notebook"]
    assert notebook.endswith("old\nnewest\n")
    assert len(notebook) <= LONGEST


def test_merging_keeps_what_either_added_and_drops_what_either_removed():
    assert merge("a\nb\nc\n", "a\nc\nd\n", "b\nc\ne\n") == "c\nd\ne\n"
    assert merge("a\n", "a\n", "z\na\n") == "z\na\n"
    assert len(bounded("x" * 10**5)) == LONGEST


SEALED_SCORER = """\
import sys, params
print(open("secret.txt").read())
print("feedback:", open("secret.txt").read())
if sys.argv[1:]:
    print("feedback: HOLDOUT_CANARY")
    print("HOLDOUT_CANARY: 777.25")
assert params.A < 9, "A is too large"
print(f"loss: {params.A + (770.125 if sys.argv[1:] else 0)}")
"""


@pytest.mark.parametrize("feedback", [None, "text"])
def test_no_canary_reaches_the_agent(toy, feedback):
    toy.write("score.py", SEALED_SCORER)
    toy.write("secret.txt", "HIDDEN_CANARY")
    holdout = "$AUTORESEARCH_PYTHON -S score.py holdout"
    check = "cat secret.txt; echo; $AUTORESEARCH_PYTHON -c 'import params; assert params.B < 9'"
    toy.configure(hidden="secret.txt", holdout=holdout, check=check, feedback=feedback, require={"loss": "<8"})
    toy.commit()
    look = f"{DUMP}os.system('autoresearch trial'); os.system('autoresearch shell \"cat secret.txt\"')\n"
    as_a_name = "put('A', \"6.5; print(open('secret.txt').read() + ': 1')\")"
    plan = ["A=4.0", f"put('A', 9.0)\n{look}", "A=8.0", "B=9.0", as_a_name, f"{look}put('A', 3.0)"]
    toy.run(*plan)
    assert toy.column("status") == ["keep", "keep", "crash", "discard", "discard", "discard", "keep"]
    assert 'score.py", line 7' in toy.prompt(3)
    assert "AssertionError" in toy.prompt(3)
    assert ("A is too large" in toy.prompt(3)) == (feedback == "text")
    toy.run(f"{look}put('A', 2.0)")

    given = "".join(path.read_text() for path in toy.root.glob(".autoresearch/sessions/*/turns/*/*"))
    assert given.count("FILE") > 30
    assert ("HIDDEN_CANARY" in given) == (feedback == "text")
    for sealed in ("HOLDOUT_CANARY", "777.25", "773.125", "775.125", "seed 1001"):
        assert sealed not in given
    assert "773.125" in toy.cli("show", f"{toy.report()['sessions'][0]['tag']}/6").stdout


def test_with_no_tools_there_are_none(toy, mock):
    toy.configure(tools=[])
    toy.run("print(sorted(name for name in os.environ if 'ARCHIVE' in name or 'NOTEBOOK' in name)); put('A', 6.0)")
    assert toy.column("description")[1] == "[]"
    assert "Do not run anything" in toy.prompt(1)
    use_api(toy, mock)
    mock.play(Edit("params.py", "A = 5.0", "A = 7.0"))
    toy.cli("run", "--max-experiments", 1)
    assert "tools" not in mock.requests[0].body


def test_a_mistyped_tool_is_named(toy):
    toy.configure(tools=["shell", "notebok"])
    assert "notebook" in toy.run("A=4.0", status=2).stderr


def users_messages(mock):
    return [sum(message["role"] == "user" for message in request.body["messages"]) for request in mock.requests]


def test_a_conversation_only_grows_at_its_end_and_then_begins_again(toy, mock):
    use_api(toy, mock)
    toy.configure(system={"conversation": 3})
    mock.script = endless_ideas()
    toy.cli("run", "--max-experiments", 5)
    assert users_messages(mock) == [1, 2, 3, 1, 2]
    first, second, third, fresh, _ = (request.body["messages"] for request in mock.requests)
    assert third[:3] == second
    assert second[:1] == first
    assert "- #2 " in third[-1]["content"]
    assert "- #1 " not in third[-1]["content"]
    front = first[0]["content"].partition("# So far")[0]
    assert fresh[0]["content"].startswith(front)


def test_a_model_with_a_small_context_gets_shorter_conversations(toy, mock):
    use_api(toy, mock)
    ideas = endless_ideas()
    too_long = Raw({"error": {"message": "the request exceeds the available context size"}}, 400)
    mock.script = lambda request: too_long if len(request.body["messages"]) > 1 else ideas(request)
    toy.cli("run", "--max-experiments", 6)
    assert len(toy.rows()) == 7
    assert users_messages(mock) == [1, 2, 1, 2, 1, 2, 1, 1, 1]


@pytest.mark.parametrize(("status", "message"), [(400, "bad request"), (500, "tools param requires --jinja flag")])
def test_an_endpoint_that_takes_no_tools_still_works(toy, mock, status, message):
    use_api(toy, mock)
    ideas = endless_ideas()
    mock.script = lambda request: (
        Raw({"error": {"message": message}}, status) if "tools" in request.body else ideas(request)
    )
    toy.configure(tools=["trial", "web"])
    toy.cli("run", "--max-experiments", 2)
    assert len(toy.failures()) == ("tools" not in message)
    assert "web_search_options" in mock.requests[0].body
    assert "# Your tools" not in json.dumps(mock.requests[-1].body)

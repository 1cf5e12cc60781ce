"""Small pure readers: a run's output, a model's reply, a provider's error, a file's constants, and the merge."""

from datetime import UTC, datetime

import pytest

from autoresearch.agents.backends.failures import classify, reset_time
from autoresearch.agents.backends.markup import EditError
from autoresearch.agents.backends.search_replace import apply_edits
from autoresearch.agents.reply import Idea, read_idea
from autoresearch.edits.constants import find_constants
from autoresearch.edits.merge import merge_lines
from autoresearch.history.values import Task
from autoresearch.lab.environment import with_interpreter_quoted
from autoresearch.scores.output import Output


@pytest.mark.parametrize(
    ("lines", "score"),
    [
        (["loss: 2", "loss=0.5"], 0.5),
        (["  loss:     -1.5e-3  "], -0.0015),
        (["\x1b[32mloss: 12.5 ms\x1b[0m"], 12.5),
        (['{"loss": 3, "other": [1]}'], 3),
        (["{", '  "size": {', '    "loss": 9', "  },", "a warning", '  "loss": 3', "}"], 3),
        (["{", "  loss: 4"], 4),
        (["loss: 1", "val_loss: 2", "step 5 loss: 3", "progress: 0.5 loss: 4"], 1),
        (["loss: 1", "loss: nan"], None),
        (["loss: 1", "loss: None"], None),
        (["loss: 7", "loss: 100 (final)"], 100),
        (["loss: 1e999"], None),
        (["loss: 1,234.5"], 1234.5),
        (["loss: 1,5"], None),
        (['{"loss": true}', "{" * 100_000], None),
        (["loss: 7"] + [f"step {number}: 1" for number in range(500)], 7),
    ],
)
def test_the_score(lines, score):
    output = Output(Task(edit=["a"], run="", metric="loss", direction="minimize"))
    for line in lines:
        output.read(line)
    assert output.numbers.get("loss") == score


def test_the_interpreter_is_quoted_only_where_it_is_bare():
    command = """$AUTORESEARCH_PYTHON a "it's $AUTORESEARCH_PYTHON" && ${AUTORESEARCH_PYTHON} b"""
    assert (
        with_interpreter_quoted(command)
        == """"$AUTORESEARCH_PYTHON" a "it's $AUTORESEARCH_PYTHON" && "${AUTORESEARCH_PYTHON}" b"""
    )


FILE = "LR = 0.1  # the rate\n\ndef f(x):\n    y = x\n    return y\n"
NEW_LR = FILE.replace("0.1", "0.2")


def block(search, replace):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replace}\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ("train.py\n" + block("LR = 0.1  # the rate", "LR = 0.2  # the rate"), NEW_LR),
        ("Let me think.\n**train.py**\n```python\n" + block("LR = 0.1", "LR = 0.2") + "```\nDone.", NEW_LR),
        ("<think>" + block("y = x", "y = 0") + "</think>" + block("\nLR = 0.1\n", "\nLR = 0.2\n"), NEW_LR),
        (
            block("y = x\nreturn y", "if x:\n    return 1"),
            FILE.replace("y = x\n    return y", "if x:\n        return 1"),
        ),
        (block("```\nLR = 0.1\n```", "```\nLR = 0.2\n```").replace("\n", "\r\n"), NEW_LR),
        (f'File: `./train.py`\n```python\n{NEW_LR}```\n```json\n{{"description": "x"}}\n```', NEW_LR),
        (f"Here it is:\n```\n{NEW_LR}```", NEW_LR),
    ],
)
def test_the_usual_slips_are_forgiven(reply, result):
    assert apply_edits(reply, {"train.py": FILE}) == {"train.py": result}
    assert apply_edits(reply, {"train.py": FILE.replace("\n", "\r\n")}) == {"train.py": result.replace("\n", "\r\n")}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("I would raise the rate.", "holds no edit"),
        ("<<<<<<< SEARCH\nLR = 0.1\n=======\nLR = 0.", "cut short"),
        (f"train.py\n```python\n{NEW_LR[:30]}", "cut short"),
        ("train.py\n```python\nLR = 0.2\n```", "only a part"),
        ("train.py\n```python\nLR = 0.2\n\n# ... rest of the file\n```", "only a part"),
        (block("LR = 0.", "LR = 1."), "is not in train.py"),
        (block("LR = 0.1", "LR = 0.1"), "as it was"),
        ("prepare.py\n" + block("a", "b"), "prepare.py is not a file that you may edit"),
        (block("", "x = 1"), "is empty"),
        pytest.param("x" * 2_000_001, "Send a smaller edit", id="too long"),
    ],
)
def test_the_model_is_told_what_failed(reply, message):
    with pytest.raises(EditError, match=message):
        apply_edits(reply, {"train.py": FILE})


@pytest.mark.parametrize(
    "text",
    [
        "Reason inside <think></think> tags.",
        "<think>\nfirst\n</think>",
        "Close it with\n</think>",
        "Open it with\n<thinking>",
        "```json\n{}\n```",
        "Title\n=======\ntext",
        "Edit like this:\n" + block("old", "new").rstrip(),
    ],
)
@pytest.mark.parametrize("lead", ["", "<think>\nI could\n```\n<<<<<<< SEARCH\n</think>\n", "I could.</think>\n"])
def test_text_inside_an_edit_is_the_edits_own(text, lead):
    plain, marked = {"p.md": "first\nsecond\n"}, {"p.md": f"first\n{text}\n"}
    idea = '{"description": "mention </think> and <think>"}'
    assert apply_edits(f"{lead}p.md\n{block('second', text)}{idea}", plain) == marked
    assert apply_edits(f"{lead}p.md\n```\n{block(text, text + chr(10) + 'more')}```\n{idea}", marked) == {
        "p.md": f"first\n{text}\nmore\n"
    }
    assert apply_edits(f"{lead}p.md\n```markdown\nfirst\n{text}\n```\n{idea}", plain) == marked


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("train.py\n<<<<", "cut short"),
        ("y = x\n=======\ny = 0\n>>>>>>> REPLACE", "malformed"),
        ("new.py\n```python\nX = ", "cut short"),
    ],
)
def test_a_good_block_is_not_applied_without_a_broken_one(rest, message):
    with pytest.raises(EditError, match=message):
        apply_edits(block("LR = 0.1", "LR = 0.2") + rest, {"train.py": FILE})


def test_a_new_file_beside_a_block_is_part_of_the_edit_and_an_illustration_is_not():
    reply = f"train.py\n{block('LR = 0.1', 'LR = 0.2')}So:\n```\nLR = 0.2\n```\nnew.py\n```python\nX = 1\n```\n"
    assert apply_edits(reply, {"train.py": FILE}) == {"train.py": NEW_LR, "new.py": "X = 1\n"}


def test_a_whole_file_whose_end_is_unclear_is_refused():
    with pytest.raises(EditError, match="longer fence"):
        apply_edits("p.md\n```\nAs in:\n```\nan example\n```\nThe end\n```", {"p.md": "old\n"})


def test_edits_over_several_files():
    files = {"a.py": "x = 1\nx = 1\n", "b.py": "y = 1\n"}
    assert apply_edits(block("y = 1", "y = 2") + "lib/c.py\n" + block("", "z = 1"), files) == {
        "b.py": "y = 2\n",
        "lib/c.py": "z = 1\n",
    }
    with pytest.raises(EditError, match="at lines 1, 2"):
        apply_edits(block("x = 1", "x = 2"), files)


@pytest.mark.parametrize(
    ("reply", "idea"),
    [
        ("thinking\nhalve the batch\n\n", Idea("halve the batch")),
        (
            '```json\n{\n "description": "a",\n "hypothesis": "b",\n "category": "Size"\n}\n```\nDone!',
            Idea("a", "b", "size"),
        ),
        ('{"description": null, "category": 3}', Idea("", "", "3")),
        (block("a", "b"), Idea("")),
    ],
)
def test_the_idea(reply, idea):
    assert read_idea(reply) == idea


NOON = datetime(2030, 4, 20, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "wait"),
    [
        ("You've hit your limit · resets 12:38pm (UTC)", 38 * 60 + 59),
        ("resets 1am (UTC)", 13 * 3600 + 59),
        ("resets Apr 23 at 4pm (America/Recife)", 3 * 86400 + 7 * 3600 + 59),
        ("Suggested retry after 7200s.", 7200),
        ("Please try again in 1m30.5s.", 90.5),
        ("try again in 2 hours 5 minutes", 7500),
        pytest.param(f"try again in {'9' * 400}s", 366 * 86400, id="for ever"),
        ('{"retry-after": "600", "x": 1}', 600),
        (f'"resets_at": {NOON + 5:.0f}', 5),
    ],
)
def test_when_a_limit_lifts(text, wait):
    assert reset_time(text, NOON) - NOON == wait


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("Not logged in · Please run /login", None, "fatal"),
        ("API key not valid. Please pass a valid API key.", 400, "fatal"),
        ("You exceeded your current quota, please check your plan and billing details", 429, "limit"),
        ("Overloaded", 529, "transient"),
        ("stream disconnected before completion", None, "transient"),
        ("the prompt is too long", 400, "overflow"),
    ],
)
def test_kinds_of_failure(message, status, kind):
    assert classify(message, status).kind == kind


def test_constants():
    text = "\ufeffA = 0.9  # why  # tune: 0.5..0.99\r\n  b: 10_000  # tune: 1000..500000\n"
    text += "SEED = 1\nN = 8\n    local = 3\nS = 'x'\nC = 1  # tune: 0.5..2\n"
    found = [(c.name, c.value, c.low, c.high, c.is_integer, c.is_marked) for c in find_constants("f", text).tunable]
    assert found == [
        ("A", 0.9, 0.5, 0.99, False, True),
        ("b", 10000, 1000, 500000, True, True),
        ("N", 8, 4, 16, True, False),
        ("C", 1, 0.5, 2, False, True),
    ]
    for line in ("A = 1  # tune: 5..1", "A = 2**4  # tune: 1..32", "A = 1  # tune: 1-5"):
        assert find_constants("f", f"\n{line}\n").problems[0].startswith("f, line 2")


@pytest.mark.parametrize(
    ("best", "proposal", "merged"),
    [
        ("A=2 B=1 C=1", "A=1 B=2 C=1", "A=2 B=2 C=1"),
        ("A=2 B=2 C=1", "A=1 B=3 C=3", "A=2 B=3 C=3"),
        ("A=2 N=0 B=2 C=2", "A=1 B=3 C=1", "A=2 N=0 B=3 C=2"),
        ("A=1 N=0 B=1 C=1", "A=1 M=0 B=1 C=1", "A=1 N=0 M=0 B=1 C=1"),
        ("A=1 N=0 B=1 C=1", "A=1 N=0 B=1 C=2", "A=1 N=0 B=1 C=2"),
        ("A=1 N=1 B=1 C=1", "A=1 N=2 B=1 C=1", "A=1 N=1 N=2 B=1 C=1"),  # the proposal's comes last, so it holds
        ("A=1 C=2", "A=2 B=1 C=1", "A=2 C=2"),
        ("A=1 C=1", "A=1 B=2 C=1", "A=1 B=2 C=1"),
    ],
)
def test_the_merge_goes_line_by_line_and_the_proposal_wins(best, proposal, merged):
    base, best, proposal, merged = (
        (text + " ").replace(" ", "\n").encode() for text in ("A=1 B=1 C=1", best, proposal, merged)
    )
    assert merge_lines(base, best, proposal) == merged


def test_two_small_edits_of_a_long_file_of_like_lines_both_hold():
    base = "".join(f"def f{n}(x):\n    y = x\n    return y\n\n\n" for n in range(3000)).encode()
    first, last = (b"f7(x):\n    y = x", b"f7(x):\n    y = 1"), (b"f2990(x):\n    y = x", b"f2990(x):\n    y = 2")
    assert merge_lines(base, base.replace(*first), base.replace(*last)) == base.replace(*first).replace(*last)

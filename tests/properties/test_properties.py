"""What holds for every input of the fold, the merge and the readers.

The examples are the same in each run. To fuzz, ask for many random ones: FUZZ=20000 pytest tests/properties
"""

import json
import math
import os
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from autoresearch.agents.backends.failures import classify
from autoresearch.agents.backends.search_replace import EditError, apply_edits
from autoresearch.agents.reply import read_idea
from autoresearch.edits.merge import merge_lines
from autoresearch.errors import SetupError
from autoresearch.harness.vocabulary import learn_tokens
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Assignment, Proposal, Run, RunRequest, Task, Verdict
from autoresearch.history.wording import one_line
from autoresearch.program.program import load
from autoresearch.program.settings import Settings
from autoresearch.record.journal import Journal
from autoresearch.record.results import Results
from autoresearch.report.foreign.columns import read_log
from autoresearch.report.summary import summarise
from autoresearch.scores.output import MOST_NAMES, MOST_POINTS, Output
from autoresearch.scores.requirements import unmet

FUZZ = int(os.environ.get("FUZZ", 0))
examples = settings(
    max_examples=FUZZ or 25, derandomize=not FUZZ, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
numbers = st.floats(-1e9, 1e9)
ODD = [
    "",
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    '"',
    "'",
    "\\",
    "\ufeff",
    "\u2028",
    "\x85",
    "\x1b[",
    "²",
    "٣",
    "İ",
    "\u017f",
    "é",
]
ODD += ["0", "1", "-1", "0.5", "1e999", "1e308", "-1e308", "1e-320", "nan", "inf", "1,5", "9" * 400, "9" * 5000, "."]


def made_of(*pieces, most=25):
    """Text from a format's own pieces, which gets further into a reader than random characters do."""
    piece = st.sampled_from(pieces) | st.sampled_from([*pieces, *ODD]) | st.text(max_size=2)
    return st.lists(piece, max_size=most).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@st.composite
def journals(draw):
    """Any order in which the runner could write them, with a resume at any point."""
    task = Task(edit=["a"], run="b", metric="loss", direction="minimize")
    journal = [events.Began(tag="t", task=task, commit="a000000"), events.Launched(fingerprint="f")]
    journal.append(events.Judged(number=0, verdict=Verdict(status="keep", reason="", score=1)))
    asking, waiting, unjudged, opened = [], [], [], 0
    for turn, step in enumerate(draw(st.lists(st.sampled_from("aapporjjdk"), min_size=10, max_size=60)), 1):
        if step == "a":
            asking.append(turn)
            journal.append(events.TurnBegan(turn=turn, agent="x", assignment=Assignment(parent=0)))
        elif step == "p" and asking:
            waiting.append(asking.pop(draw(st.integers(0, len(asking) - 1))))
            words = {"draft": "", "shape": "", "changes": "", "description": one_line(draw(st.text(max_size=8)))}
            proposal = Proposal(turn=waiting[-1], assignment=Assignment(parent=0), **words)
            journal.append(events.TurnEnded(turn=waiting[-1], proposal=proposal))
        elif step == "o" and waiting:
            unjudged.append(opened := opened + 1)
            commit = draw(st.sampled_from(["abcdef0", "0012345", "1234e56", f"b{opened:06}"]))
            journal.append(events.Opened(number=opened, turn=waiting.pop(0), parent=0, commit=commit, shape=str(turn)))
        elif step == "d" and waiting:
            journal.append(events.Dropped(turn=waiting.pop()))
        elif step == "r" and unjudged:
            request = RunRequest(experiment=draw(st.sampled_from(unjudged)), seed=turn)
            run = Run(**request.model_dump(), score=draw(numbers), tail=draw(st.text(max_size=8)))
            journal += [events.RunBegan(request=request), events.RunEnded(run=run)][: draw(st.integers(1, 2))]
        elif step == "j" and unjudged:
            verdict = Verdict(
                status=draw(st.sampled_from(["keep", "discard", "crash"])), reason="", score=draw(numbers)
            )
            journal.append(events.Judged(number=unjudged.pop(draw(st.integers(0, len(unjudged) - 1))), verdict=verdict))
        elif step == "k":
            asking.clear()
            journal.append(events.Launched(fingerprint="f"))
    return journal


@examples
@given(journals())
def test_the_fold_loses_and_doubles_nothing(journal):
    history = History(journal[0])
    for event in journal[1:]:
        history.apply(event)
        assert sorted([e.number for e in history.judged] + list(history.unjudged)) == list(
            range(len(history.experiments))
        )
        if event.type == "launched":
            assert not history.running
            assert not history.open_turns
    kinds = Counter(event.type for event in journal)
    assert kinds["turn_ended"] == len(history.waiting) + len(history.experiments) - 1 + kinds["dropped"]
    assert kinds["run_ended"] == sum(len(experiment.runs) for experiment in history.experiments)
    assert history.best.number == [e.number for e in journal if e.type == "judged" and e.verdict.status == "keep"][-1]


@examples
@given(journals(), st.floats(0, 1))
def test_a_journal_cut_at_any_byte_keeps_its_whole_lines_and_can_go_on(folder, written, share):
    journal, last = Journal(folder), events.Stopped(reason="", final=False)
    data = "".join(event.model_dump_json(exclude_none=True) + "\n" for event in written).encode()
    journal.path.write_bytes(data := data[: max(data.index(b"\n") + 1, round(share * len(data)))])
    assert list(journal.events()) == written[: data.count(b"\n")]
    journal.append(last)
    assert list(journal.events()) == [*written[: data.count(b"\n")], last]


@examples
@given(journals(), st.data())
def test_a_damaged_journal_is_read_or_refused(folder, written, data):
    lines = [event.model_dump_json() for event in written]
    junk = st.sampled_from(lines) | made_of("{", "}", "[", '"type":', '"version":', '"opened"', "[" * 5000, most=4)
    lines[data.draw(st.integers(0, len(lines) - 1))] = data.draw(junk)
    Journal(folder).path.write_text("\n".join(lines) + "\n", "utf-8")
    try:
        assert Journal(folder).history().tag == "t"
    except SetupError as error:
        assert "is damaged" in str(error)


def test_a_first_line_that_is_nested_too_deep_is_damage(tmp_path):
    Journal(tmp_path).path.write_text("[" * 100_000 + "\n")
    with pytest.raises(SetupError, match="line 1 is not an event"):
        Journal(tmp_path).history()


@examples
@given(journals(), st.integers(0, 5))
def test_the_log_gets_one_row_for_each_verdict_and_reads_back(folder, journal, lost):
    history, results = History.of(journal), Results(folder / "results.tsv")
    results.path.write_text("")
    for experiment in history.judged[: len(history.judged) - lost]:
        results.append(experiment, history)
    for experiment in results.missing(history):
        results.append(experiment, history)
    assert not results.missing(history)
    rows, verdicts = read_log(results.path).rows, [experiment.verdict for experiment in history.judged]
    assert [row.status for row in rows] == [verdict.status for verdict in verdicts]
    assert [row.score for row in rows] == [
        None if verdict.status == "crash" else pytest.approx(verdict.score, abs=1e-6) for verdict in verdicts
    ]


texts = st.lists(st.sampled_from([b"A=1", b"A=2", b"B=1", b"B=2", b"", b"f(x):", b"  y", b"\r", b"\xff"])).map(
    b"\n".join
)


@examples
@given(texts, texts, texts)
def test_the_merge_invents_nothing_and_keeps_what_the_proposal_adds(base, best, proposal):
    assert merge_lines(base, base, proposal) == proposal
    assert merge_lines(base, best, base) == best
    assert merge_lines(base, best, best) == best
    merged, old, ours, theirs = (set(t.split(b"\n")) for t in (merge_lines(base, best, proposal), base, best, proposal))
    assert theirs - old <= merged | {b""} <= ours | theirs | {b""}


@examples
@given(*[st.dictionaries(st.sampled_from("ABCDEF"), st.integers(1, 3))] * 2)
def test_constants_merge_as_dictionaries_do(best, proposal):
    def text(values):
        return "".join(f"{name} = {values.get(name, 0)}\n" for name in "ABCDEF").encode()

    assert merge_lines(text({}), text(best), text(proposal)) == text(best | proposal)


OUTPUT = [
    "loss",
    ": ",
    "=",
    "progress: ",
    " loss: ",
    "{",
    "}",
    '"loss"',
    '"a":',
    "[",
    "]",
    ",",
    "ms",
    '{"loss": ',
    "\n",
]
OUTPUT += ['"\\ud800"', "NaN", "1" * 20_000, '{"a":' * 3000]


@examples
@given(made_of(*OUTPUT), numbers, st.sampled_from(["loss: {!r}", "loss={!r}", '{{"loss": {!r}}}']))
def test_whatever_a_run_prints_its_last_score_counts_and_can_be_stored(noise, score, form):
    output = Output(Task(edit=["a"], run="", metric="loss", direction="minimize", require={"a": "<5"}))
    for line in [*noise.split("\n"), form.format(score)]:
        output.read(line)
        assert all(map(math.isfinite, output.numbers.values()))
    assert output.numbers["loss"] == score
    assert len(output.numbers) <= MOST_NAMES + 1
    assert len(output.curve) <= MOST_POINTS
    run = Run(experiment=0, seed=1, metrics=output.numbers, unit=output.unit, error=unmet(output) or "")
    assert Run.model_validate_json(run.model_dump_json()) == run


CELLS = [
    "keep",
    "discard",
    "crash",
    "abcdef0",
    "0.99",
    "1.5",
    "2",
    "baseline",
    "total",
    "|",
    ";",
    ",",
    "#",
    "1,234",
    "5%",
]
NAMES = ["commit", "loss", "val_bpb", "status", "description", "kept", "score", "memory_gb", "", "#", "x"]


@examples
@given(
    st.lists(st.sampled_from(NAMES), max_size=6),
    st.lists(st.lists(st.sampled_from(CELLS + ODD) | made_of(*CELLS, most=3), max_size=6), max_size=8),
    st.sampled_from(["\t", ",", ";", "|", "  "]),
    st.sampled_from(["utf-8", "utf-16", "utf-16-le", "cp1252"]),
)
def test_any_log_is_summarised_or_refused(folder, header, rows, separator, encoding):
    text = "\n".join(separator.join(cells) for cells in [header, *rows])
    (folder / "log.tsv").write_bytes(text.encode(encoding, "replace"))
    with suppress(SetupError):
        summary = summarise(read_log(folder / "log.tsv")).as_json()
        assert summary["kept"] + summary["discarded"] + summary["crashed"] <= summary["rows"]
        json.dumps(summary, allow_nan=False)


FILE = "A = 1\n\ndef f(x):\n    return x\n"
REPLY = ["<<<<<<< SEARCH\n", "=======\n", ">>>>>>> REPLACE\n", "```\n", "```python\n", "a.py\n", "../b.py\n", "/c.py\n"]
REPLY += ["A = 1\n", "return x\n", "\n", "<think>", "</think>", '{"description": ', '"\\ud800"', "}", ".git/x.py\n"]


@examples
@given(made_of(*REPLY))
def test_any_reply_is_applied_inside_the_copy_or_refused(reply):
    idea = read_idea(reply)
    assert len(idea.description.encode().splitlines()) <= 1
    with suppress(EditError):
        changed = apply_edits(reply, {"a.py": FILE})
        assert changed.get("a.py") != FILE
        assert not any(path.startswith(("/", ".")) or ".." in path for path in changed)


@examples
@given(st.lists(st.from_regex(r"[a-z][a-z =(\\)1]{0,6}", fullmatch=True), min_size=1, max_size=6), st.data())
def test_a_block_replaces_just_what_it_names(words, data):
    lines = [f"{word} {number}" for number, word in enumerate(words)]
    start = data.draw(st.integers(0, len(lines) - 1))
    end, new = data.draw(st.integers(start + 1, len(lines))), data.draw(st.lists(st.sampled_from(words), min_size=1))
    reply = "\n".join(["<<<<<<< SEARCH", *lines[start:end], "=======", *new, ">>>>>>> REPLACE"])
    expected = "\n".join([*lines[:start], *new, *lines[end:]])
    assume(expected != "\n".join(lines))
    assert apply_edits(reply, {"a.py": "\n".join(lines)}) == {"a.py": expected}


LIMITS = [
    "usage limit ",
    "429 ",
    "resets ",
    "try again in ",
    "retry-after: ",
    '"resets_at": ',
    "Feb 30 ",
    "Apr 23 ",
    "at ",
]
LIMITS += ["13pm", "4pm", "99:99", "12:38", "am", " (UTC)", " (../x)", " (America)", " (", ")", "s", " hours", "h"]


@examples
@given(made_of(*LIMITS, most=8))
def test_any_error_of_a_provider_gives_a_time_that_can_be_shown(text):
    failure = classify(f"usage limit reached, {text}")
    assert failure.retry_at is None or time.localtime(failure.retry_at).tm_year < 3000


KEYS = {"edit": "[train.py]", "run": "python train.py", "metric": "loss", "direction": "minimize", "timeout": "5m"}
KNOWN = [details.alias or name for name, details in Settings.model_fields.items()]
WORDS = st.sampled_from([*ODD, "5m", "07:00", "true", "api", "tuner", "greedy", "tree", "a.py", "~", "*", "2x", "$1"])
INNER = st.sampled_from(
    ["name", "policy", "roles", "phases", "scope", "simplicity", "prices", "prompt", "timeout", "A", ""]
)
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(INNER, inner, max_size=3), max_leaves=5
)
YAML = made_of(
    "[", "]", "{", "}", ": ", "- ", "&a ", "*a", "!!x ", "? ", "|", "\n  ", '"\\ud800"', '"\\U99999999"', most=6
)


@examples
@given(st.dictionaries(st.sampled_from(KNOWN), VALUES.map(json.dumps) | YAML, min_size=1, max_size=2))
def test_any_program_is_read_or_refused(folder, keys):
    lines = [f"{key}: {value}" for key, value in (KEYS | keys).items()]
    (folder / "program.md").write_text("\n".join(["---", *lines, "---"]), "utf-8")
    try:
        read = load(folder / "program.md").settings
    except SetupError as error:
        assert "program.md" in str(error)
        return
    began = events.Began(tag="t", task=read.task, commit="")
    for event in (began, events.Launched(fingerprint="", limits=read.limits(datetime(2030, 1, 1)))):
        assert events.EVENT.validate_json(stored := event.model_dump_json(exclude_none=True)) == event
        assert "\\u0000" not in stored  # no command, path or variable can hold one


def test_front_matter_that_is_nested_too_deep_is_refused(tmp_path):
    (tmp_path / "program.md").write_text("---\nenv: " + "[" * 2000 + "\n---\n")
    with pytest.raises(SetupError, match="not valid YAML"):
        load(tmp_path / "program.md")


@examples
@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", " \n", "\t\r\n"]),
    st.sampled_from(["", "\n", " \n\n", "\r\n"]),
    st.sampled_from(["5m", "5 min", "5 Minutes", "300", "300s", "'5m'", "4m 60s"]),
    st.sampled_from(["minimize", "Minimise", "MINIMIZE", "min"]),
    st.permutations(list(KEYS)),
)
def test_a_program_reads_the_same_however_it_was_saved(folder, encoding, line_end, top, timeout, direction, order):
    keys = KEYS | {"timeout": timeout, "direction": direction}
    lines = ["---", *(f"{key}: {keys[key]}" for key in order), "---", "# Größe", ""]
    (folder / "program.md").write_bytes((top + line_end.join(lines)).encode(encoding))
    program = load(folder / "program.md")
    assert program.prose == "# Größe"
    assert program.settings.task == Task(
        edit=["train.py"], run="python train.py", metric="loss", direction="minimize", timeout=300
    )


@examples
@given(st.dictionaries(st.text("abé ", min_size=1, max_size=9), st.integers(1, 3), max_size=12))
def test_the_vocabulary_is_that_of_a_textbook_bpe(pieces):
    tokens, words = [bytes([byte]) for byte in range(256)], [list(piece.encode()) for piece in pieces]
    while len(tokens) < 270:
        weighted = zip(words, pieces.values(), strict=True)
        if not (counts := Counter(pair for word, weight in weighted for pair in list(pairwise(word)) * weight)):
            break
        first, second = max(sorted(counts), key=counts.get)
        for word in words:
            for at in range(len(word)):
                if word[at : at + 2] == [first, second]:
                    word[at : at + 2] = [len(tokens)]
        tokens.append(tokens[first] + tokens[second])
    assert learn_tokens(pieces, 270) == tokens


@pytest.mark.parametrize("lines", [150, 5000])
def test_a_long_curve_is_thinned_evenly(lines):
    output = Output(Task(edit=["a"], run="", metric="loss", direction="minimize"))
    for step in range(lines + 1):
        output.read(f"progress: {step / lines} loss: 1")
    assert max(later[0] - earlier[0] for earlier, later in pairwise(output.curve)) < 0.03
    assert (output.curve[0][0], output.curve[-1][0], len(output.curve) <= MOST_POINTS) == (0, 1, True)

"""Decisions go by what the journal stores, whatever a message says or the parsers have become."""

import re

import pytest
from llm_mock import Edit, use_api

from autoresearch.history.cause import Cause, without_output


def test_a_command_cannot_pass_its_words_off_as_the_runners(toy):
    toy.configure(feedback="numbers", overlap=False)
    toy.run("""put('B', '__import__("sys").exit("TIMED OUT AFTER SECRET".lower())')""", "A=4.0")
    runs = [event["run"] for event in toy.events("run_ended")]
    assert {run["cause"] for run in runs if "fault" in run} == {"exit_status"}
    assert "timed out after secret" not in toy.prompt(2)


def test_a_repeat_is_still_known_after_the_parsers_have_changed(toy):
    toy.run("A=6.0")
    journal = toy.session_folder() / "journal.jsonl"
    text = re.sub(r'"shape":"\w+"', '"shape":"older"', journal.read_text()).replace(
        '"parsers":"python 3', '"parsers":"2'
    )
    journal.write_text(text.replace('"final":true', '"final":false'))
    toy.run("A=6.0", "A=6.0", "A=4.0", experiments=2)
    assert toy.column("status") == ["keep", "discard", "keep"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_the_api_agent_edits_a_file_in_its_own_encoding(toy, mock, encoding):
    (toy.root / "a.txt").write_text("größe 5\n", encoding)
    toy.write("score.py", f"print('loss:', open('a.txt', encoding={encoding!r}).read().split()[1])")
    toy.configure(edit=["a.txt"])
    toy.commit()
    use_api(toy, mock)
    mock.play(Edit("a.txt", "größe 5", "größe 4"))
    toy.cli("run", "--max-experiments", 1)
    assert (toy.root / "a.txt").read_bytes() == "größe 4\n".encode(encoding)


def test_a_printed_value_cannot_pose_as_the_end_of_the_message():
    message = "require: ok is 1, and must SECRET, and must be PASS"
    assert without_output(message, Cause.REQUIRE) == "require: ok is something else, and must be PASS"

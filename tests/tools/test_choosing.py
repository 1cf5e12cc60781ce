"""An agent looks up several ideas, and sees what came of the most similar experiments."""

from llm_mock import Call, Edit, Research, use_api
from spaces import PROJECT

from autoresearch.program.known_outcomes import read_record
from autoresearch.tools import precedents


def idea(name, value, description, **more):
    reply = {"description": description, "hypothesis": "EXPLANATION", **more}
    return f"put({name!r}, {value!r}); print(json.dumps({reply!r}))"


def look_up(*ideas):
    command = ["autoresearch", "similar", *ideas]
    return f"import subprocess; print('status', subprocess.call({command!r})); put('B', 20 + turn)"


def reply(toy, turn):
    return (toy.session_folder() / f"turns/{turn:04d}/reply.md").read_text()


def test_each_idea_gets_its_own_outcomes_from_this_session_and_earlier_ones(toy):
    toy.run(idea("A", 4.0, "halve the batch"), flags=["--tag", "one"])
    plan = [idea("A", 7.0, "a wider window"), idea("A", "1 / 0", "a sliding window"), idea("A", "(", "no window")]
    toy.run(*plan, look_up("a smaller batch", "a narrow window\nsomething unheard of"), flags=["--tag", "two"])
    batch, window, unheard = (section.splitlines() for section in reply(toy, 4).split("\n\n"))
    assert batch == ["Idea: a smaller batch", "- halve the batch: kept, loss 1.00 better (an earlier session, one-1)"]
    assert sorted(window[1:]) == [
        "- a sliding window: crashed (this session, two-2)",
        "- a wider window: discarded, loss 3.00 worse (this session, two-1)",
    ]
    assert unheard[1:] == ["Nothing like it is on record.", "status 0"]
    assert "autoresearch similar 'FIRST IDEA'" in toy.prompt(1)

    toy.configure(memory=False)
    toy.run(look_up("a smaller batch"))
    assert "Nothing like it" in reply(toy, 1)


def with_a_record(toy, text):
    toy.write("ideas/record.tsv", text)
    toy.configure(try_first="ideas")
    toy.commit()


def test_a_record_of_public_results_is_searched_too(toy):
    with_a_record(toy, "description\tresult\tsource\nhashed bigram tables\t0.02 better\ta public night\n")
    toy.run(look_up("bigram tables"))
    assert "- hashed bigram tables: 0.02 better (a public night)\n" in reply(toy, 1)


def test_a_bad_record_is_refused_before_anything_runs(toy):
    with_a_record(toy, "description\tresult\nhashed bigram tables\n")
    assert "ideas/record.tsv has no result" in toy.run("A=4.0", status=2).stderr
    assert not toy.events()


def test_each_row_of_the_shipped_record_is_found_and_shown_whole():
    record = read_record(PROJECT / "ideas/record.tsv")
    assert len(record) > 100
    for row in record:
        assert f"- {row.description}: {row.result} ({row.source})" in precedents.look_up(row.description, record)


def test_the_losing_points_of_a_sweep_crowd_out_nothing(toy):
    sweep = {"ranges": {"A": [6.0, 9.0]}, "experiments": 2}
    toy.run(idea("A", 7.0, "a wider window", sweep=sweep), look_up("window"), experiments=4)
    assert len(toy.rows()) == 5
    assert reply(toy, 4).count("\n- ") == 1


def test_too_few_or_too_many_ideas_are_refused_in_words(toy):
    toy.run(look_up(" "), look_up(*"abcdefghijk"))
    assert "You gave 0.\nstatus 1" in reply(toy, 1)
    assert "from 1 to 10 ideas" in reply(toy, 2)


def test_a_model_looks_up_its_ideas_within_its_turn(toy, mock):
    toy.run(idea("B", 4.0, "halve the batch"))
    use_api(toy, mock)
    calls = [Call("archive", {"ideas": "batch size\nwindow"}), Call("archive", {"ideas": ["batch size", "window"]})]
    mock.play(Research(calls, Edit("params.py", "A = 5.0", "A = 4.0")))
    toy.cli("run", "--max-experiments", 1)
    as_lines, as_a_list = (m["content"] for m in mock.requests[-1].body["messages"] if m["role"] == "tool")
    assert "halve the batch: kept" in as_lines
    assert as_a_list == as_lines
    assert len(toy.events("turn_began")) == 1
    assert "# Choose before you run" in toy.prompt(1)


def test_without_the_archive_the_prompt_does_not_ask_for_it(toy):
    toy.configure(tools=["trial", "notebook"])
    toy.run("A=4.0")
    assert "Choose before" not in toy.prompt(1)

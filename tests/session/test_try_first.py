"""`try_first`: known patches are a session's first experiments."""

import difflib

import pytest
from spaces import PARAMS, wait_until

SPACED = PARAMS.replace("\nB", "\n#1\n#2\n#3\n#4\n#5\nB").replace("\nNOISE", "\n#6\n#7\n#8\n#9\nNOISE")
LOSER = "put('SLEEP', f'{turn} * 0'); print('from the agent', turn)"


def diff(old, new, text=SPACED, file="params.py"):
    assert old in text
    lines = text.splitlines(True), text.replace(old, new).splitlines(True)
    return "".join(difflib.unified_diff(*lines, f"a/{file}", f"b/{file}"))


def known(space, **patches):
    space.write("params.py", SPACED)
    for name, text in patches.items():
        space.write(f"ideas/{name.removeprefix('p')}.patch", text)
    space.configure(try_first="ideas")
    space.commit()
    return space


@pytest.fixture
def three(toy):
    return known(
        toy,
        p1="Lower A\n\nSmaller is\nbetter.\n\n" + diff("A = 5.0", "A = 4.0"),
        p2="Raise B\n\n" + diff("B = 5.0", "B = 6.0"),
        p10="Lower B\n\n" + diff("B = 5.0", "B = 3.0"),
    )


@pytest.mark.parametrize("overlap", [False, True])
def test_they_come_first_each_on_the_best_and_the_report_tells_their_gain_apart(three, overlap):
    three.configure(overlap=overlap)
    done = three.run("A=3.5", experiments=4)
    assert three.column("description") == ["baseline", "Lower A", "Raise B", "Lower B", "set A=3.5"]
    assert three.column("score") == ["10.000000", "9.000000", "10.000000", "7.000000", "6.500000"]
    agents_turns = [event for event in three.events("turn_began") if "member" in event]
    assert agents_turns[0]["elapsed"] >= three.events("judged")[3]["elapsed"]
    assert "the patches need no agent: it is safe to leave" in done.text
    report = three.report()
    assert (report["session"]["known_gain"], report["session"]["discovered_gain"]) == (3.0, 0.5)
    assert [change["known"] for change in report["changes"]] == [True, True, False]
    assert "3.00 was known from patches, and 0.50 was discovered" in " ".join(three.cli("report").stdout.split())
    shown = three.cli("show", 1).stdout
    assert "Smaller is better." in shown
    assert "ideas/1.patch" in shown


def test_a_later_session_tries_only_what_is_not_settled(three):
    three.run(LOSER, experiments=2)
    (three.root / "ideas/2.patch").rename(three.root / "ideas/3-renamed.patch")
    three.run(LOSER, experiments=2)
    assert three.column("description")[3:] == ["baseline", "Lower B", "from the agent 2"]
    assert three.events("launched")[0]["fingerprint"] == three.events("run_ended")[0]["run"]["fingerprint"]


def test_another_machine_tries_the_losers_again(three):
    three.run(LOSER, experiments=2)
    three.env["AUTORESEARCH_DEVICE"] = "another"
    three.run(LOSER, experiments=1)
    assert three.column("description")[-1] == "Raise B"


def test_a_keep_is_tried_again_on_code_that_lacks_it_unless_it_was_undone(three):
    three.run(LOSER, experiments=3)
    three.cli("undo", 3)
    three.git("switch", "-qf", "main")
    three.run(LOSER, experiments=2)
    assert three.column("description")[-3:] == ["baseline", "Lower A", "from the agent 2"]


def test_one_that_needs_an_earlier_keep_waits_for_that_verdict(toy):
    second = diff("A = 4.0", "A = 3.0", SPACED.replace("A = 5.0", "A = 4.0"))
    known(toy, p1="First\n" + diff("A = 5.0", "A = 4.0"), p2="Second\n" + second).configure(overlap=True)
    toy.run(LOSER, experiments=2)
    assert toy.column("score")[-1] == "8.000000"
    assert not toy.failures()


@pytest.mark.parametrize("overlap", [False, True])
def test_one_that_no_longer_applies_goes_to_the_agent_once(toy, overlap):
    known(toy, p1="Four\n" + diff("A = 5.0", "A = 4.0"), p2="Three\n\nIt is lower.\n" + diff("A = 5.0", "A = 3.0"))
    toy.configure(overlap=overlap)
    done = toy.run("put('A', 3.0 if '+A = 3.0' in prompt and 'It is lower.' in prompt else 9 + turn)", experiments=3)
    assert "ideas/2.patch does not apply to the best, so it goes to the agent" in done.text
    assert toy.column("status") == ["keep", "keep", "keep", "discard"]
    assert toy.report()["session"]["known_gain"] == 2.0


def test_one_that_the_code_has_already_is_passed_over(toy):
    without = SPACED.replace("SLEEP = 0\n", "")
    known(toy, p1="There\n" + diff("NOISE = 0\n", "NOISE = 0\nSLEEP = 0\n", without)).run("A=1")
    assert toy.column("description") == ["baseline", "set A=1"]
    assert not toy.failures()


def test_one_that_changes_a_frozen_file_is_refused(toy):
    known(toy, p1="Cheat\n" + diff("params.A +", "0 +", toy.read("score.py"), "score.py")).run(LOSER)
    assert "it changed score.py, outside `edit`" in toy.reasons()[1]


def test_they_keep_to_the_scope(toy):
    known(toy, p1="Code\n" + diff("A = 5.0", "A = len('four')")).configure(strategy={"scope": {"constants": True}})
    toy.run(LOSER)
    assert "only the values of constants may change" in toy.reasons()[1]


def test_a_resumed_session_goes_on_with_the_next(three):
    three.write("params.py", SPACED.replace("SLEEP = 0", "SLEEP = 0.3"))
    runner = three.start("run", *three.agent(LOSER), "--max-experiments", 3)
    wait_until(lambda: len(three.events("opened")) == 2)
    runner.kill()
    runner.wait()
    three.cli("run")
    assert three.column("description") == ["baseline", "Lower A", "Raise B", "Lower B"]


def test_they_need_no_agent_at_all(space):
    space.write("answer.txt", "long answer\n")
    space.write("ideas/a.patch", "Shorter\n" + diff("long ", "", "long answer\n", "answer.txt"))
    space.write("score.py", "print('size:', len(open('answer.txt').read()))")
    space.write("program.md", "---\n---\n")
    space.configure(edit="answer.txt", run="$AUTORESEARCH_PYTHON score.py", metric="size", direction="min")
    space.configure(try_first="ideas")
    space.commit()
    assert "it has tried every patch" in space.cli("run", "--agent", "tuner").text
    assert space.read("answer.txt") == "answer\n"


def test_a_task_in_a_subfolder_takes_paths_from_either_place(three):
    three.write("ideas/10.patch", "Lower B\n" + diff("B = 5.0", "B = 3.0", file="task/params.py"))
    (three.root / "task").mkdir()
    three.git("mv", "params.py", "score.py", "program.md", "ideas", "task")
    three.commit()
    three.root /= "task"
    three.run(LOSER, experiments=3)
    assert three.column("score")[-1] == "7.000000"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"\n" + text.rstrip().encode(),
    ],
)
def test_a_patch_reads_the_same_however_it_was_saved(three, save):
    (three.root / "ideas/1.patch").write_bytes(save("Läge A\n\n" + diff("A = 5.0", "A = 4.0")))
    three.run(LOSER)
    assert (three.column("description")[1], three.read("params.py")) == ("Läge A", SPACED.replace("A = 5", "A = 4"))


def test_a_file_keeps_its_own_line_ends(three):
    windows = SPACED.replace("\n", "\r\n").encode()
    (three.root / "params.py").write_bytes(windows)
    three.run(LOSER)
    assert (three.root / "params.py").read_bytes() == windows.replace(b"A = 5", b"A = 4")


def test_the_output_of_format_patch_is_described_by_its_subject(three):
    three.edit("params.py", "A = 5.0", "A = 2.0")
    three.git("commit", "-qam", "Make A größer, " + 9 * "or rather " + "smaller\n\nIt is too large.")
    three.git("format-patch", "-q", "-1", "--output", "ideas/0.patch")
    three.git("reset", "-q", "--hard", "HEAD~")
    three.run(LOSER)
    proposal = three.events("turn_ended")[0]["proposal"]
    assert proposal["description"] == "Make A größer, " + 9 * "or rather " + "smaller"
    assert proposal["hypothesis"] == "It is too large."


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Only words\n", "ideas/1.patch holds no unified diff"),
        ("Cut\n" + diff("A = 5.0", "A = 4.0")[:-6], "The diff in ideas/1.patch is damaged"),
        ("x" * 2_000_000, "ideas/1.patch is over 1 MB"),
    ],
    ids=["words", "cut", "large"],
)
def test_a_bad_patch_is_refused_before_anything_runs(three, text, problem):
    three.write("ideas/1.patch", text)
    assert problem in three.run(LOSER, status=2).stderr
    assert not three.events()


def test_a_missing_folder_is_refused(toy):
    toy.configure(try_first="idaes")
    assert "names idaes, which is not a folder" in toy.run(LOSER, status=2).stderr


def test_blank_lines_at_the_end_do_not_make_a_settled_patch_new(toy):
    text = "Raise B\n\n" + diff("B = 5.0", "B = 6.0")
    known(toy, p1=text).run(LOSER, experiments=1, flags=["--tag", "one"])
    toy.write("ideas/1.patch", text + "\n  \n")
    toy.commit()
    toy.run(LOSER, experiments=1, flags=["--tag", "two"])
    assert toy.column("description").count("Raise B") == 1


def test_near_misses_among_them_are_stacked_only_after_the_last(toy):
    toy.configure(min_gain=1)
    known(
        toy,
        p1="Lower A\n\n" + diff("A = 5.0", "A = 4.4"),
        p2="Lower B\n\n" + diff("B = 5.0", "B = 4.3"),
        p3="Raise A\n\n" + diff("A = 5.0", "A = 7.0"),
        p4="Raise B\n\n" + diff("B = 5.0", "B = 7.0"),
    ).run(LOSER, experiments=5)
    assert toy.column("description")[3:] == ["Raise A", "Raise B", "stack #2 and #1: Lower B; Lower A"]

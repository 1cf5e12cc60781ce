"""`compare --suite`, on the examples and on a folder of tasks."""

import json

import pytest

KEYS = "edit: params.py\nrun: sh score.sh\nmetric: score\nrigor: fast\noverlap: false\n"
BRIEFLY = ["--runs", 1, "--repeats", 2]


def add_task(space, folder, direction="minimize", params="A = 5.0\n"):
    space.write(f"{folder}/program.md", f"---\n{KEYS}direction: {direction}\n---\nImprove it.\n")
    space.write(f"{folder}/params.py", params)
    space.write(f"{folder}/score.sh", 'read name equals value < params.py; echo "score: $value"\n')


def test_a_folder_of_tasks_is_scored_against_its_published_figures(space):
    add_task(space, "my tasks/2048")
    add_task(space, "my tasks/broken", direction="sideways")
    space.write("my tasks/suite.yaml", "2048: {baseline: 6, best: 2}\n")
    space.write("mine.yaml", "policy: tree\n")
    systems = ["--system", "autoresearch", "--system", "mine.yaml"]
    command = ["compare", "--suite", "my tasks", *systems, *space.agent("A=3.0"), *BRIEFLY]
    result = json.loads(space.cli(*command, "--json").stdout)
    assert [(arm["name"], arm["scores"], arm["normalised"]) for arm in result["suite"]] == [
        ("autoresearch", {"2048": 3}, 0.75),
        ("mine.yaml", {"2048": 3}, 0.75),
    ]
    assert result["tasks"]["2048"]["arms"][0]["scores"] == [3, 3]
    assert list(result["left_out"]) == ["broken"]
    assert "direction" in result["left_out"]["broken"]

    journals = {path: path.read_bytes() for path in space.root.rglob("journal.jsonl")}
    space.write("my tasks/suite.yaml", "2048: {best: 1}\n")
    rows = [line.split() for line in space.cli(*command).stdout.splitlines()]
    assert ["2048", "5", "3", "3", "1"] in rows
    assert ["mine.yaml", "100%", "0.50", "100%", "100%", "100%", "100%"] in rows
    assert len(journals) == 4
    assert {path: path.read_bytes() for path in space.root.rglob("journal.jsonl")} == journals


def test_without_a_folder_it_is_the_four_examples(space):
    """An example that is there already is not copied again, so three are stood in for by something quicker."""
    add_task(space, "autoresearch-suite/circles", "maximize", "A = 1.635983\n")
    for name in ("tabular", "speed"):
        add_task(space, f"autoresearch-suite/{name}", params="")
    agents = ["--agent", "tuner", *space.agent("A=2.135983")]
    result = json.loads(space.cli("compare", "--suite", *agents, *BRIEFLY, "--json").stdout)
    assert (list(result["tasks"]), list(result["left_out"])) == (["circles"], ["tabular", "speed", "prompt"])
    assert result["tasks"]["circles"]["arms"][1]["gains"] == pytest.approx([0.5, 0.5])
    scripted = result["suite"][1]
    assert (scripted["success_rate"], scripted["normalised"]) == pytest.approx((1, 0.5))
    assert list(scripted["profile"]) == ["1", "1.05", "1.25", "2"]
    assert (space.root / "autoresearch-suite/prompt/program.md").exists()
    assert space.read("autoresearch-suite/.gitignore") == "*\n"


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("sort: {best: 1", "is not valid YAML"),
        ("- sort", "is not understood"),
        ("sort: 2.5", "`sort` is not understood"),
        ("sort: {bset: 1}", "`sort.bset` is not understood"),
        ("sort: {best: 95%}", "`sort.best` is not understood"),
        ("sort: {best: nan}", "`sort.best` is not understood"),
        ("sotr: {best: 1}", "names `sotr`, which is no task there"),
    ],
)
def test_a_bad_suite_file_is_refused_before_any_run(space, scores, message):
    add_task(space, "tasks/sort")
    space.write("tasks/suite.yaml", scores)
    error = space.cli("compare", "--suite", "tasks", "--agent", "tuner", *space.agent("A=1"), status=2).stderr
    assert "tasks/suite.yaml" in error
    assert message in error
    assert not (space.root / "tasks/sort/.autoresearch").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no task in nowhere"),
        (["tasks/sort"], "A suite is a folder of folders"),
        (["tasks/sort/program.md"], "compares only agents, models and systems"),
        (["tasks", "tasks"], "It takes one folder"),
    ],
)
def test_what_is_no_suite_is_refused(space, arguments, message):
    add_task(space, "tasks/sort")
    assert (
        message in space.cli("compare", "--suite", *arguments, "--agent", "tuner", "--agent", "tuner", status=2).stderr
    )

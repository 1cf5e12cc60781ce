"""Helper scripts last for a session, and reach no job."""

import pytest
from llm_mock import Call, Edit, Research, use_api
from spaces import wait_until

from autoresearch.process.sandbox import landlock_version

confined = pytest.mark.skipif(not landlock_version(), reason="it needs Landlock")
FOLDER = "Path(os.environ['AUTORESEARCH_SCRIPTS'])"
WRITE = f"({FOLDER} / 'helper.sh').write_text('echo HELPED')"


def output(toy, turn):
    return (toy.session_folder() / f"turns/{turn:04d}/output.log").read_text()


def test_they_last_across_a_resume_and_not_into_the_next_session(toy):
    plan = [f"{WRITE}; put('A', 4.0)", "os.system('sh \"$AUTORESEARCH_SCRIPTS/helper.sh\"'); put('A', 3.0)"]
    toy.configure(edit=["params.py", "**/*.sh"])
    runner = toy.start("run", *toy.agent(plan[0], "time.sleep(600)"), "--max-experiments", 2)
    wait_until(lambda: len(toy.events("turn_began")) == 2)
    runner.kill()
    runner.wait()
    toy.run(*plan)
    assert "helper.sh" not in toy.prompt(1)
    assert toy.prompt(3).endswith("$AUTORESEARCH_SCRIPTS holds: helper.sh\n")
    assert "HELPED" in output(toy, 3)
    assert "helper.sh" not in toy.git("log", "--all", "--name-only", "--format=")

    toy.run(f"print(os.listdir({FOLDER})); put('A', 2.0)")
    assert toy.column("description")[-1] == "[]"


@confined
def test_the_shell_writes_them_and_is_told_when_they_are_too_large(toy, mock):
    use_api(toy, mock)
    write = 'cd "$AUTORESEARCH_SCRIPTS"; echo "echo HEL\'\'PED" > helper.sh'
    fill = f"{write}; $AUTORESEARCH_PYTHON -c \"open('weights', 'w').write('x' * 2**25)\""
    mock.play(
        Research([Call("shell", {"command": fill})], Edit("params.py", "A = 5.0", "A = 4.0")),
        Research(
            [Call("shell", {"command": 'sh "$AUTORESEARCH_SCRIPTS/helper.sh"'})],
            Edit("params.py", "A = 4.0", "A = 3.0"),
        ),
    )
    toy.cli("run", "--max-experiments", 2)
    assert "its largest entries have been deleted: weights\n" in output(toy, 1)
    assert toy.prompt(2).endswith("holds: helper.sh\n")
    assert "HELPED" in output(toy, 2)


def test_an_agents_own_process_is_held_to_the_bound_and_no_link_is_followed(toy):
    (toy.home / "large").write_text("x" * 2**25)
    many = f"({FOLDER} / 'many').mkdir()\nfor n in range(6000): ({FOLDER} / 'many' / str(n)).touch()"
    toy.run(f"{WRITE}; ({FOLDER} / 'home').symlink_to(Path.home()); {many}\nput('A', 4.0)", "A=3.0")
    assert toy.prompt(2).endswith("holds: helper.sh, home/\n")
    assert (toy.home / "large").exists()


@confined
def test_no_gate_trial_or_run_can_read_them(toy):
    look = f"cat '{toy.root}/.autoresearch/sessions/one/scripts/helper.sh' 2>&1; echo variable=$AUTORESEARCH_SCRIPTS."
    toy.configure(check=look, run=f"{look}; $AUTORESEARCH_PYTHON -S score.py")
    toy.run(f"{WRITE}; put('A', 4.0); os.system('autoresearch trial')", flags=["--tag", "one"])
    for name in ("turn-0001-on-0-check", "turn-0001-trial-1", "0001-seed-1"):
        log = (toy.session_folder() / f"logs/{name}.log").read_text()
        assert "Permission denied" in log
        assert "variable=." in log


def test_a_turn_without_the_notebook_has_no_scripts(toy):
    folder = toy.root / ".autoresearch/sessions/one/scripts"
    folder.mkdir(parents=True)
    (folder / "helper.sh").touch()
    toy.configure(tools=["trial", "archive"])
    toy.run("print('AUTORESEARCH_SCRIPTS' in os.environ); put('A', 4.0)", flags=["--tag", "one"])
    assert toy.column("description")[1] == "False"
    assert "AUTORESEARCH_SCRIPTS" not in toy.prompt(1)

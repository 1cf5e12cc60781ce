"""`autoresearch.run` and `autoresearch.load`, called by a program of the user's."""

import json
import re
import signal
import subprocess
import sys
import textwrap

import pytest
from spaces import PROJECT

EXAMPLE = re.search(r"(?s)```python\n(.*?)```", (PROJECT / "README.md").read_text())[1]
IN_A_LOOP = "import asyncio\nasync def cell():\n{}\nasyncio.run(cell())\n"
POLICY = """\
import autoresearch

class FromTheStart(autoresearch.Policy):
    def assign(self, situation: autoresearch.Situation) -> autoresearch.Assignment:
        return autoresearch.Assignment(parent=situation.root.number)
"""


def python(space, code, **options):
    return space.call(sys.executable, "-c", f"import autoresearch\n{textwrap.dedent(code)}", **options)


@pytest.mark.parametrize("code", [EXAMPLE, IN_A_LOOP.format(textwrap.indent(EXAMPLE, "    "))], ids=["script", "loop"])
def test_the_example_in_the_readme(space, code):
    space.write("notes.txt", "This folder is not empty.")
    space.cli("init", "--example", "circles", "--quick")
    last_lines = python(space, code).stdout.splitlines()
    space.root /= "circles"
    report = space.report()
    assert report["session"]["experiments"] == 5
    assert f"{report['claim']} {report['baseline']} {report['best']}" in last_lines


def test_the_report_is_that_of_the_command_line(toy):
    command = toy.agent("A=4.0", "A=9.0")[1]
    code = f"""
        import json
        report = autoresearch.run(agent_command={command!r}, max_experiments=2, tag="first", quiet=True)
        assert report == autoresearch.load() == autoresearch.load("results.tsv")
        assert report.session.tag == "first"
        assert report.changes[0].gain > 0
        print(json.dumps(report.as_json()))
    """
    assert json.loads(python(toy, code).stdout) == toy.report()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("run('nowhere')", "does not exist"),
        ("run(agent='tuner', max_experiments=-1)", "max-experiments"),
        ("run(agent='tuner', for_=8)", "has no unit"),
        ("load(tag='none')", "session"),
    ],
)
def test_errors_are_exceptions(toy, call, cause):
    code = f"try: autoresearch.{call}\nexcept autoresearch.SetupError as error: print('caught', error)"
    assert re.search(f"(?s)caught.*{cause}", python(toy, code).stdout)


def test_an_interrupt_pauses_and_the_same_call_resumes(toy):
    command = toy.agent("put('A', 4.0); put('SLEEP', 1)")[1]
    call = f"autoresearch.run(agent_command={command!r}, max_experiments=1)"
    code = f"""
        import autoresearch, signal
        signal.signal(signal.SIGTERM, print)
        try: {call}
        except KeyboardInterrupt: print("paused", {call}.kept, signal.getsignal(signal.SIGTERM) is print)
    """
    argv = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(argv, cwd=toy.root, env=toy.env, stdout=subprocess.PIPE, text=True) as script:
        toy.wait_for_run(1)
        script.send_signal(signal.SIGINT)
        assert "paused 2 True" in script.communicate(timeout=100)[0]


def test_a_secret_that_is_set_between_two_calls_is_masked(toy):
    command = toy.agent("A=4.0")[1]
    toy.configure(run="echo feedback: 0123456789-abcdefghij; $AUTORESEARCH_PYTHON -S score.py")
    code = f"""
        import os
        autoresearch.run(agent_command={command!r}, max_experiments=0, tag="first")
        os.environ["LATE_API_KEY"] = "0123456789-abcdefghij"
        autoresearch.run(agent_command={command!r}, max_experiments=1, tag="second")
    """
    python(toy, code)
    assert "abcdefghij" not in toy.read(".autoresearch/sessions/second/logs/0001-seed-1.log")


def test_a_policy_by_its_import_path_may_not_be_editable(toy):
    toy.write("mine/policy.py", POLICY)
    toy.env["PYTHONPATH"] = str(toy.root)
    toy.configure(system={"policy": "mine.policy:FromTheStart"}, overlap=False)
    toy.commit()
    toy.run("A=4.0", "B=4.0")
    assert [event["assignment"]["parent"] for event in toy.events("turn_began")] == [0, 0]
    toy.configure(edit=["params.py", "mine"])
    assert "Move it out of `edit`" in toy.run("A=3.0", status=2).stderr
    toy.configure(system={"policy": "mine.policy:Other"})
    assert "cannot be imported" in toy.run("A=3.0", status=2).stderr


def test_a_policy_may_not_import_an_editable_file(toy):
    toy.write("mine.py", f"import params\n{POLICY}")
    toy.env["PYTHONPATH"] = str(toy.root)
    toy.configure(system={"policy": "mine:FromTheStart"})
    assert "params.py, which the agent may edit" in toy.run("A=3.0", status=2).stderr


def test_a_policy_that_fails_is_named(toy):
    toy.write("mine.py", POLICY.replace("situation.root.number", "99"))
    toy.env["PYTHONPATH"] = str(toy.root)
    toy.configure(system={"policy": "mine:FromTheStart"})
    assert "The policy fromthestart chose #99" in toy.run("A=3.0", status=1).stderr


def test_run_reports_its_own_session_in_its_own_repository(toy):
    toy.run("A=4.0")
    code = f"""
        import os
        os.environ["GIT_DIR"] = "/nowhere"
        report = autoresearch.run(agent_command={toy.agent("A=9.0")[1]!r}, max_experiments=1, quiet=True)
        print(report.changes, report.claim, os.environ["GIT_DIR"])
    """
    assert python(toy, code).stdout == "[] none /nowhere\n"


def test_importing_the_package_loads_none_of_it(space):
    code = "import sys; print([name for name in sys.modules if name.startswith(('autoresearch.', 'pydantic'))])"
    assert python(space, code).stdout == "[]\n"

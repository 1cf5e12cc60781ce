"""What is private, how it is granted, and how a denial is told."""

import py_compile
import socket

import pytest
from designs import PYTHON
from llm_mock import Call, Edit, Research, use_api
from machines import needs_landlock
from spaces import Space, toy_space

from autoresearch.process.sandbox import landlock_version

pytestmark = needs_landlock


def put(path, text="0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def scorer_begins_with(toy, code):
    toy.edit("score.py", "seed =", f"{code}\nseed =")
    toy.git("commit", "-qam", "Read a file")


def read_by_the_agent(toy, *paths):
    step = f"print([os.system(f'cat \"{{path}}\" >/dev/null 2>&1') == 0 for path in {[*map(str, paths)]}])"
    toy.run(f"put('B', {toy.git('rev-list', '--count', '--all')} / 1000); {step}")
    return eval(toy.column("description")[-1])


def in_the_shell(toy, mock, command):
    use_api(toy, mock)
    mock.play(Research([Call("shell", {"command": command})], Edit("params.py", "A = 5.0", "A = 4.0")))
    toy.cli("run", "--max-experiments", 1)
    return next(message["content"] for message in mock.requests[-1].body["messages"] if message["role"] == "tool")


@pytest.mark.parametrize(("place", "entry"), [("home", "~/.config/tool/licence"), ("root", "local.cfg")])
def test_a_denied_read_names_the_line_that_allows_it_for_runs_alone(toy, place, entry):
    path = put(getattr(toy, place) / entry.removeprefix("~/"))
    scorer_begins_with(toy, f"open({str(path)!r}).read()")
    line = toy.run("A=4.0", status=2).stderr.partition("  readable: ")[2].splitlines()[0]
    assert entry in line
    toy.edit("program.md", "---\n", f"---\nreadable: {line}\n")
    assert read_by_the_agent(toy, path) == [False]


def test_a_denied_write_that_the_baseline_outlives_is_named(toy):
    path = put(toy.home / ".cache/tool/index").with_name("new")
    scorer_begins_with(toy, f"os.system('touch {path}')")
    said = toy.run("A=4.0").text
    assert f"not allowed to write {path}" in said
    assert "writable: [~/.cache/tool]" in said


def test_init_proposes_the_line(space):
    put(space.home / ".toolrc", "2")
    space.write("params.py", "A = 5.0\n")
    space.write(
        "score.py", "import os, params\nprint('loss:', params.A + int(open(os.environ['HOME'] + '/.toolrc').read()))"
    )
    flags = ["--edit", "params.py", "--run", f"{PYTHON} score.py", "--metric", "loss", "--direction", "minimize"]
    assert "Edited code can read them too" in space.cli("init", *flags).text
    assert "readable: [~/.toolrc]" in space.read("program.md")


def test_toolchains_caches_and_links_stay_readable(toy):
    toy.configure(link="data")
    toy.commit()
    toy.env["PATH"] += f":{toy.home}/.newlang/bin"
    names = [".pyenv/versions/3/lib/os.py", ".cargo/registry/a", ".cache/pip/a", ".newlang/pkg/tool/a", "datasets/a"]
    paths = [*(put(toy.home / name) for name in names), put(toy.root / "data/train.csv"), toy.root / "score.py"]
    assert all(read_by_the_agent(toy, *paths))


def test_a_file_that_appears_during_the_night_is_private_too(toy):
    late = [str(toy.home / ".late"), str(toy.root / "late.env")]
    step = f"put('B', 4); print([os.system(f'cat \"{{path}}\"') == 0 for path in {late}])"
    toy.configure(notify=f"touch '{late[0]}' '{late[1]}'")
    toy.run("A=4.0", f"put('A', 3)\nwhile not os.path.exists({late[1]!r}): time.sleep(0.05)", step)
    assert toy.column("description")[-1] == "[False, False]"


def test_hidden_holds_in_brackets_exports_worktrees_and_bytecode(tmp_path):
    toy = toy_space(Space(tmp_path / "runs [old]"))
    toy.write("answers/key.py", "ANSWER = 1\n")
    toy.configure(hidden="answers/*.py")
    toy.commit()
    compiled = py_compile.compile(toy.root / "answers/key.py")
    toy.git("worktree", "add", "-q", "--detach", str(toy.base / "sibling"))
    toy.run("A=4.0")
    toy.cli("export")
    toy.cli("export", "--to", toy.base / "out")
    copies = [compiled, *toy.base.glob("**/answers/key.py")]
    assert len(copies) == 5
    assert not any(read_by_the_agent(toy, *copies))


@pytest.mark.parametrize("gate", [{}, {"check": f"{PYTHON} -S -c 'import params'"}])
def test_a_crash_does_not_quote_a_hidden_file(toy, gate):
    toy.write("answers.txt", "the-answer")
    toy.configure(hidden="answers.txt", **gate)
    toy.commit()
    toy.run("A=float(open('answers.txt').read())", "A=4.0")
    assert "the-answer" in toy.reasons()[1]
    toy.run("B=4.0")
    prompts = [path.read_text() for path in toy.root.glob(".autoresearch/sessions/*/turns/*/prompt.md")]
    assert any("ValueError" in prompt for prompt in prompts)
    assert not any("the-answer" in prompt for prompt in prompts)


def test_the_shell_has_only_the_variables_of_toolchains_and_of_the_task(toy, mock):
    toy.env |= {"CUSTOMER": "x", "PASSED": "x", "RUSTFLAGS": "-g"}
    toy.configure(env={"SIZE": "3", "PASSED": None, "COPIED": "$CUSTOMER"})
    names = {line.partition("=")[0] for line in in_the_shell(toy, mock, "env").splitlines()}
    assert names & {"CUSTOMER", "PASSED", "COPIED", "RUSTFLAGS", "SIZE", "HOME"} == {"RUSTFLAGS", "SIZE", "HOME"}


@pytest.mark.skipif(landlock_version() < 4, reason="needs Linux 6.7")
@pytest.mark.parametrize("tools", [["shell"], ["shell", "web"]])
def test_the_shell_has_a_network_only_with_web(toy, mock, tools):
    toy.configure(tools=tools)
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()}); print(6 * 7, 'connected')"
        assert ("42 connected" in in_the_shell(toy, mock, f'{PYTHON} -c "{code}"')) == ("web" in tools)


@pytest.mark.parametrize(
    "line",
    [
        "cp: cannot open '{}' for reading: Permission denied",
        "warning: unable to access '{}': Permission denied",
        "/bin/sh: 1: cannot open {}: Permission denied",
        "Error: EACCES: permission denied, open '{}'",
        "open {}: permission denied",
    ],
)
def test_a_denied_read_is_never_taken_for_a_write(toy, line):
    path = put(toy.home / ".my tool/config")
    toy.configure(run=f'echo "{line.format(path)}"; echo "/bin/sh: 1: tool: Permission denied"; exit 1')
    said = toy.run("A=4.0", status=2).stderr
    assert "readable: [~/.my tool/config]" in said
    assert "writable: [" not in said


def test_denied_data_is_named_by_its_folder(toy):
    scorer_begins_with(toy, f"open({str(put(toy.root / 'data/shards/0.txt'))!r})")
    assert "readable: [data]" in toy.run("A=4.0", status=2).stderr


def test_a_linked_key_file_is_for_runs_alone(toy):
    toy.configure(link=[".env", "config"], run=f"cat .env config/secrets.yaml; {PYTHON} -S score.py")
    toy.commit()
    paths = [put(toy.root / name, "\n") for name in (".env", "config/secrets.yaml", "config/sizes.yaml")]
    assert read_by_the_agent(toy, *paths, ".env") == [False, False, True, False]
    assert "denied" not in "".join(path.read_text() for path in toy.session_folder().glob("logs/*"))


@pytest.mark.parametrize("settings", [".gitconfig", ".config/git/config"])
def test_git_works_in_a_run_without_the_users_settings(toy, settings):
    put(toy.home / settings, "[user]\nname = Test\nemail = test@localhost\n")
    put(toy.home / ".config/git/ignore")
    git = 'git init -q "$TMPDIR/t" && git -C "$TMPDIR/t" status && git -C "$TMPDIR/t" commit --allow-empty -m x'
    toy.configure(run=f"{git} && {PYTHON} -S score.py")
    assert "not allowed" not in toy.run("A=4.0").text
    assert toy.column("status") == ["keep", "keep"]

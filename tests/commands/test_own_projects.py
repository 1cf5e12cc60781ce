"""A project's benchmark and build, as they are: through `init`, and then a night."""

import shutil
import sys
from pathlib import Path

import pytest
from designs import PYTHON
from spaces import in_a_terminal, install

from autoresearch.commands.init import build_tools
from autoresearch.history.values import Task
from autoresearch.program.program import from_flags, load


def init(space, run, metric, *flags, edit="params.py", **options):
    return space.cli("init", "--edit", edit, "--run", run, "--metric", metric, "--direction", "min", *flags, **options)


def task(space):
    return load(space.root / "program.md").settings.task


def printing(space, text):
    space.write("params.py", "A = '1.2 s'\nB = 8\n")
    space.write("bench.py", f"from params import A, B\nprint(f{text!r})\n")
    return f"{PYTHON} bench.py"


def test_init_writes_a_pattern_that_follows_the_units_and_no_other_line(space):
    done = init(
        space, printing(space, "BenchmarkA-2  10  {A}/op  {B} allocs/op\nBenchmarkAB-2  10  1 ns/op"), "BenchmarkA"
    )
    assert "BenchmarkA is 1.200000 s/op, from the line: BenchmarkA-2 10 1.2 s/op" in done.stdout
    space.configure(rigor="fast", require={"allocs/op": "<=100%"})
    space.run("A='600 ms'", "A='9 MB'", "put('A', '\"1 ms\"'); put('B', 9)", "A='FAIL'")
    assert space.column("score")[:2] == ["1.200000", "0.600000"]
    assert space.column("status") == ["keep", "keep", "crash", "discard", "crash"]
    assert space.reasons()[3] == "require: allocs/op is 9, and must be <=100% of the baseline's 8"


def test_an_ambiguous_name_is_a_choice(space):
    run = printing(space, "step 9: train loss {B}, val loss {B + 1}")
    done = init(space, run, "loss", status=2)
    assert r"--pattern '\bval\h+loss\h+(\S+)'" in done.stdout
    flags = ["--edit", "params.py", "--run", run, "--direction", "min"]
    assert "loss is 9.0" in in_a_terminal(space, "init", *flags, typed="loss\n2\n").stdout


def test_a_night_with_no_pattern_is_told_which_to_add(toy):
    toy.configure(run="echo '08:00 INFO loss: 3'")
    line = toy.run("A=1", status=2).stderr.partition("add to program.md:\n")[2].splitlines()[0]
    toy.edit("program.md", "metric:", f"{line.strip()}\nmetric:")
    toy.run("A=1")
    assert toy.column("score")[0] == "3.000000"


def test_a_pattern_finds_its_score_before_a_flood(toy):
    toy.configure(run=f"echo took 4 ms; {PYTHON} -c \"print('x y\\n' * 1_500_000)\"", pattern=r"took (\d+)")
    toy.run(experiments=0)
    assert (toy.column("score"), toy.events("run_ended")[0]["run"]["unit"]) == (["4.000000"], "ms")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pattern": "took \\d+"}, "it has no group"),
        ({"pattern": "(took"}, "not a regular expression"),
        ({"pattern": "took (\\d+)"}, "never printed anything that `pattern` matches"),
        ({"score_file": "out.json"}, "never wrote out.json"),
        ({"score_file": "o", "run": "echo '{\"los\": 1}' > o"}, 'o does not hold `loss`, but: {"los": 1}'),
        ({"score_file": "../out.json"}, "outside the workspace"),
        ({"also": {"loss": "max"}}, "is the `metric` already"),
        ({"also": {"size": "min"}}, "never printed a line like `size: 0.99`"),
        ({"patience": 0}, "`patience`"),
    ],
)
def test_a_bad_key_is_explained(toy, keys, message):
    toy.configure(**keys)
    assert message in toy.run("A=1", status=2).stderr


@pytest.mark.parametrize(
    ("content", "metric", "written"),
    [
        ("json.dumps({'results': [{'mean': A, 'times': [1] * 20_000}]}, indent=2)", "mean", "results.0.mean"),
        ("f'{A}\\r\\n'", "score", "score"),
        ("f'name,mean\\nlex,{A}\\n'", "mean", "mean"),
    ],
)
def test_a_score_file_is_the_runs_own(space, content, metric, written):
    space.write("params.py", "A = 5.0\n")
    space.write("out.txt", "1")
    space.write(
        "bench.py", f"import json\nfrom params import A\nprint('mean: 0')\nA and open('out.txt', 'w').write({content})"
    )
    space.commit()
    init(space, f"{PYTHON} bench.py", metric, "--score-file", "out.txt")
    assert task(space).metric == written
    space.configure(rigor="fast")
    outside = space.base / "outside"
    outside.write_text("1")
    link = f"0; import os; os.symlink({str(outside)!r}, 'out.txt')"
    space.run("A=4.0", "A=0", f"A={link}")
    assert space.column("score")[:2] == ["5.000000", "4.000000"]
    assert space.reasons()[2:] == ["it never wrote out.txt"] * 2


def test_wall_seconds_is_the_commands_own_time_unless_it_prints_one(toy):
    toy.edit("params.py", "SLEEP = 0", "SLEEP = 0.2")
    toy.configure(metric="wall_seconds", build="sleep 1")
    toy.run("SLEEP=0; print('wall_seconds: 0.001')")
    first = toy.events("run_ended")[0]["run"]
    assert 0.2 < first["score"] <= first["seconds"]
    assert "which the runner measures itself" in toy.reasons()[1]
    toy.write("score.py", "print('wall_seconds: 0.001')")
    toy.run(experiments=0)
    assert toy.events("run_ended")[0]["run"]["score"] == 0.001


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("cc")), reason="needs make and a C compiler")
@pytest.mark.parametrize(("run", "build"), [("make -s && out/count", "make -s"), ("out/count", "make")])
def test_a_build_in_the_checkout_is_never_linked_and_data_is_found_by_trying(space, run, build):
    space.env["PATH"] += ":/usr/bin:/bin"
    space.write("count.c", '#include <stdio.h>\nint main() { return !fopen("corpus/a", "r") || puts("steps: 7") < 0; }')
    space.write("Makefile", "out/count: count.c\n\tmkdir -p out; cc -o $@ $<\n")
    space.write(".gitignore", "out\ncorpus\n")
    space.commit()
    space.write("corpus/a", "")
    space.call("make")
    init(space, run, "steps", edit="count.c")
    assert (task(space).build, task(space).run, task(space).link) == (build, "out/count", ["corpus"])
    space.configure(rigor="fast")
    space.run("p = Path('count.c'); p.write_text(p.read_text().replace('7', '6'))")
    assert space.column("score") == ["7.000000", "6.000000"]


def test_node_modules_is_linked_with_room_for_caches_and_the_projects_own_packages(space):
    space.write("packages/own/params.py", "A = 5.0\n")
    space.write(".gitignore", "node_modules\n")
    space.commit()
    space.write("node_modules/.cache/old", "")
    space.write("node_modules/@scope/tool/run.py", "print('loss:', A)\n")
    (space.root / "node_modules/@scope/own").symlink_to("../../packages/own")
    script = f"mkdir node_modules/.cache; cd node_modules/@scope; cat own/params.py tool/run.py | {PYTHON}"
    space.env["PATH"] += ":/usr/bin:/bin"
    init(space, f"set -e; {script}", "loss", edit="packages/own/params.py")
    space.configure(rigor="fast")
    space.run("put('A', 4.0, 'packages/own/params.py')")
    assert (task(space).link, space.column("score")) == (["node_modules"], ["5.000000", "4.000000"])


def test_a_cache_that_a_tool_is_denied_becomes_writable_and_no_other_folder(space):
    run = printing(space, "loss: {B}")
    (space.home / ".cache/tool").mkdir(parents=True)
    (space.home / ".ssh").mkdir()
    if "Permission denied" not in init(space, f"touch ~/.ssh/x && {run}", "loss", status=None).text:
        pytest.skip("this machine cannot confine a run")
    (space.home / ".cache/checker").mkdir()
    warming = f"if [ -e ~/.cache/tool/x ]; then {run}; else touch ~/.cache/tool/x && echo loss: 99; fi"
    done = init(space, warming, "loss", "--check", "touch ~/.cache/checker/x")
    assert task(space).writable == ["~/.cache/tool", "~/.cache/checker"]
    assert "loss is 8.0" in done.stdout  # and not what the run that filled the cache gave


def test_cargo_builds_start_from_the_compiled_dependencies(space):
    space.env["PATH"] += ":/usr/bin:/bin"
    space.write("Cargo.toml", "")
    space.write(".gitignore", "Cargo.lock\n")
    printing(space, "loss: {B}")
    setting_up = 'mkdir -p "$CARGO_TARGET_DIR"; touch "$CARGO_TARGET_DIR/dependency" Cargo.lock'
    in_a_copy = f"test -f target/dependency -a -f Cargo.lock && {sys.executable} bench.py"
    install(space, "cargo", f'if [ -n "$CARGO_TARGET_DIR" ]; then {setting_up}; else {in_a_copy}; fi')
    init(space, "cargo bench --bench lex -- --quick 2>&1", "loss", "--check", "cargo test -q")
    assert task(space).build.endswith(" target) && cargo bench --no-run --bench lex && cargo test --no-run -q")
    assert task(space).link == ["Cargo.lock"]


def test_a_setup_that_init_proposed_is_taken_back_if_it_fails(space):
    space.write("Cargo.toml", "")
    printing(space, "loss: {B}")
    install(space, "cargo", f'[ -n "$WANTED" ] && {sys.executable} bench.py')
    init(space, "export WANTED=1; cargo bench", "loss")
    assert (task(space).setup, task(space).build) == (None, None)


@pytest.mark.parametrize(
    ("run", "compiles"),
    [
        ("A=1 RUSTFLAGS='-C lto' cargo bench lex", "A=1 RUSTFLAGS='-C lto' cargo bench --no-run lex"),
        ('cargo +nightly bench --features "a b" m::lex >out', 'cargo +nightly bench --no-run --features "a b" m::lex'),
        ("time cargo run --release -- 3", "cargo build --release"),
        ("cargo test --no-run", "cargo test --no-run"),
    ],
)
def test_cargo_compiles_as_the_command_would(tmp_path, run, compiles):
    (tmp_path / "Cargo.toml").touch()
    keys = build_tools.downloads(tmp_path, from_flags({"edit": ["src"], "run": run}).task)
    assert keys["build"].endswith(f" target) && {compiles}")


def test_go_gets_its_build_cache_before_any_run_is_denied_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GOCACHE", str(Path.home() / ".cache/go-build"))
    (tmp_path / "go.mod").touch()
    task = Task(edit=["a.go"], run="go run .", metric="loss", direction="minimize", writable=["out"])
    assert build_tools.downloads(tmp_path, task)["writable"] == ["out", "~/.cache/go-build"]

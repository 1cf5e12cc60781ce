"""A metric that names several rows, the rows beside a single metric, and the count of instructions."""

import json
import shutil

import pytest
from spaces import install

from autoresearch.history.values import Task
from autoresearch.program.program import load
from autoresearch.scores.find_pattern import ways_to_read
from autoresearch.scores.output import Output

needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs Valgrind")
PYTHON = "$AUTORESEARCH_PYTHON -S"
TABLE = """\
import os, random, params
luck = random.Random(os.environ["AUTORESEARCH_SEED"] + str(params.ROWS))
scale, unit = (1e3, "ms") if max(params.ROWS.values()) > 5000 else (1, "us")
print(f"Name (time in {unit})    Min    Mean")
for name, time in sorted(params.ROWS.items(), key=lambda row: row[1]):
    time *= luck.gauss(1, params.NOISE) / scale
    print(f"test_{name}    {time / 2:.4f}    {time:.4f}")
"""


def rows(**times):
    return f"put('ROWS', {times!r}); print('an idea')"


def suite(space, metric, noise=0):
    space.write("params.py", f"ROWS = {{'copy': 100, 'pickle': 100, 'sort': 9000}}\nNOISE = {noise}\n")
    space.write("bench.py", TABLE)
    task = ["--edit", "params.py", "--run", f"{PYTHON} bench.py", "--metric", metric, "--direction", "minimize"]
    return space.cli("init", *task).stdout


@pytest.mark.parametrize("noise", [0, 0.02])
def test_rows_are_scored_together_and_none_may_get_worse_or_vanish(space, noise):
    assert "names 3 rows" in suite(space, "test_*", noise)
    steps = [rows(copy=50, pickle=50, sort=4500), rows(copy=5, pickle=70, sort=4500), rows(copy=5, sort=4500)]
    space.run(*steps)
    assert space.column("status") == ["keep", "keep", "discard", "crash"]
    assert [float(score) for score in space.column("score")[:2]] == pytest.approx([1, 0.5], abs=2 * noise + 1e-6)
    assert "a row got clearly worse: test_pickle" in space.reasons()[2]
    assert "`test_pickle`" in space.reasons()[3]
    assert "test_copy" in space.prompt(2)
    assert {row["name"]: round(row["after"] / row["before"], 1) for row in space.report()["suite"]} == {
        f"test_{name}": 0.5 for name in ("copy", "pickle", "sort")
    }
    (part,) = json.loads(space.cli("split", "--json").stdout)["parts"]
    assert "| test_sort |" in space.read(part["description_file"])


def test_a_keep_that_harms_another_row_says_so(space):
    suite(space, "test_copy")
    space.run(rows(copy=90, pickle=1000, sort=9000))
    assert "but test_pickle went from 0.1 to 1 ms (10 times)" in space.reasons()[1]
    assert "test_pickle" in space.cli("split").stdout
    assert any("test_pickle" in warning for warning in space.report()["warnings"])


@pytest.mark.parametrize(
    ("metric", "pattern", "text", "expected"),
    [
        ("t_*", None, "t_a: 2\nt_b: 8 ms\nother: 1", {"t_a": 2, "t_b": 8}),
        (
            "Benchmark*",
            None,
            "goos: linux\nBenchmarkA-8   \t 100\t 5.5 ns/op\nBenchmarkA/b-8 \t 3\t 7 ns/op\t 0 B/op",
            {"BenchmarkA-8": 5.5, "BenchmarkA/b-8": 7},
        ),
        (
            "bench_*",
            None,
            "test bench_a ... bench:   1,950 ns/iter (+/- 12)\ntest bench_ab ... bench:   7 ns/iter (+/- 1)",
            {"bench_a": 1950, "bench_ab": 7},
        ),
        (
            "*",
            None,
            "few chars x 1,200 ops/sec ±0.5% (90 runs sampled)\nmany chars x 30 ops/sec ±1% (8 runs sampled)",
            {"few chars": 1200, "many chars": 30},
        ),
        (
            "* fast",
            None,
            "short fast: Mean +- std dev: 100 ns +- 2 ns\nlong fast: Mean +- std dev: 3 us +- 0 us",
            {"short fast": 100, "long fast": 3},
        ),
        (
            "test_*",
            None,
            "Name (time in ns)   Min   Mean\ntest_a[10]   1.0 (1.0)   2.0 (1.0)\ntest_a[100]   3.0 (3.0)   4.0 (2.0)",
            {"test_a[10]": 2, "test_a[100]": 4},
        ),
        (
            "r.*.mean",
            None,
            '{"r": [{"name": "a", "mean": 2}, {"name": "b", "mean": 3}]}',
            {"r.a.mean": 2, "r.b.mean": 3},
        ),
        ("*", r"took (\S+) for (?P<name>\w+)", "took 3 for a\ntook 4 for ab", {"a": 3, "ab": 4}),
    ],
)
def test_the_rows_of_each_tool(metric, pattern, text, expected):
    output = Output(Task(edit=["a"], run="", metric=metric, direction="minimize", pattern=pattern))
    list(output.take(text, "stdout"))
    output.finish(1)
    assert output.rows == expected
    assert output.numbers[metric] == 1


def test_a_rate_before_its_spread_and_two_figures_of_one_unit():
    line = "    lookup:    412.750 (± 2.2%) i/s    (2.42 ms/i) -      2.091k in   5.066021s"
    assert [way.found.quantity.value for way in ways_to_read("i/s", line)] == [412.75]
    lines = " 1#a : 100 -> 50 (2.000), 480.2 MB/s\n 1#a : 100 -> 50 (2.000), 500.1 MB/s, 3000.2 MB/s"
    assert [way.found.quantity.value for way in ways_to_read("MB/s", lines)] == [500.1, 3000.2]
    crowded = lines.replace(", 500.1", ",1500.1")
    assert [way.found.quantity.value for way in ways_to_read("MB/s", crowded)] == [1500.1, 3000.2]


@needs_valgrind
def test_instructions_are_counted_with_those_of_children(space):
    install(space, "valgrind", f'exec {shutil.which("valgrind")} "$@"')
    space.write("loop.sh", "N=3000\ni=0; while [ $i -lt $N ]; do i=$((i + 1)); done\n")
    space.write("program.md", "---\n---\nFewer.\n")
    space.configure(edit=["loop.sh"], run="sh loop.sh; true", metric="instructions", direction="minimize", rigor="fast")
    space.commit()
    space.run("Path('loop.sh').write_text(Path('loop.sh').read_text().replace('3000', '1500'))")
    before, after = map(float, space.column("score"))
    assert 0.45 < after / before < 0.55


@needs_valgrind
def test_the_least_gain_in_instructions_leaves_the_build_out(space):
    install(space, "valgrind", f'exec {shutil.which("valgrind")} "$@"')
    install(space, "make", "i=0; while [ $i -lt 9000 ]; do i=$((i + 1)); done")
    space.write("loop.sh", "true\n")
    space.commit()
    flags = ["--run", "make && sh loop.sh", "--metric", "instructions", "--direction", "minimize"]
    assert "smaller ones" not in space.cli("init", "--edit", "loop.sh", *flags).stdout
    assert 100 < load(space.root / "program.md").settings.min_gain < 5000


def test_instructions_come_from_perf_where_it_has_a_counter_and_from_the_command_if_it_prints_them(toy):
    toy.configure(metric="instructions")
    assert "Install one" in toy.run(experiments=0, status=2).stderr
    count = 'echo "1234,,instructions:u,100,100.00,,"'
    install(toy, "perf", f'case $5 in --output=*) {count} > "${{5#*=}}"; shift 6; exec "$@";; *) {count} >&2;; esac')
    toy.run(experiments=0, flags=["--new"])
    assert toy.report()["baseline"] == 1234
    toy.write("score.py", "print('instructions: 7')")
    toy.run(experiments=0, flags=["--new"])
    assert toy.report()["baseline"] == 7


def finished(metric, text):
    output = Output(Task(edit=["a"], run="", metric=metric, direction="minimize"))
    list(output.take(text, "stdout"))
    output.finish(1.0)
    return output


@pytest.mark.parametrize("metric", ["*", "test *", "test*"])
@pytest.mark.parametrize("rate", ["", " = 200 MB/s"])
def test_cargos_last_line_is_no_row(metric, rate):
    text = "test long  ... bench:  1,100 ns/iter (+/- 5)\ntest short ... bench:    200 ns/iter (+/- 3)\n"
    text = text.replace("\n", f"{rate}\n")
    text += "test result: ok. 0 passed; 0 failed; 0 ignored; 2 measured; finished in 0.52s"
    assert list(finished(metric, text).rows.values()) == [1100, 200]


@pytest.mark.parametrize("rate", ["ops/s", "MB/s", "kHz"])
def test_times_and_rates_have_no_common_score(rate):
    output = finished("test_*", f"test_a: 10 ms\ntest_b: 2000 {rate}")
    assert "test_*" not in output.numbers
    assert "both times and rates" in output.why_no_number("test_*")


def test_small_losses_of_a_row_do_not_add_up(toy):
    toy.write("score.py", "from params import A, B\nprint(f'test_a: {A} ms')\nprint(f'test_b: {B} ms')\n")
    toy.configure(metric="test_*", overlap=False, rigor="balanced")
    toy.commit()
    toy.run("put('A', 4); put('B', 5.07)", "put('A', 3); put('B', 5.14)", "A=2.0")
    assert toy.column("status") == ["keep", "keep", "discard", "keep"]
    assert "than the baseline's: test_b" in toy.reasons()[2]

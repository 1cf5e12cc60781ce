"""Logs as other tools write them, and as editors and spreadsheets save them."""

import json
import os
import random
from pathlib import Path

import pytest

from autoresearch.errors import SetupError
from autoresearch.report.foreign import table, words
from autoresearch.report.sources import gather

LOG = """\
commit\tval_bpb\tmemory_gb\tstatus\tdescription
a000000\t1.000000\t44.0\tkeep\tbaseline
b000000\t0.999000\t44.0\tkeep\tsmall [bold]gain
c000000\t0.000000\t0.0\tcrash\t"a lone quote
d000000\t1.100000\t44.0\tdiscard\twider, deeper
e000000\t0.989000\t44.0\tkeep\tgrößer
"""
HEADER, *ROWS = LOG.splitlines(keepends=True)
FIGURES = ("metric", "direction", "rows", "kept", "discarded", "crashed", "baseline", "best")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **flags):
        (tmp_path / "log.tsv").write_bytes(text.encode(encoding))
        return gather(tmp_path / "log.tsv", None, None, **flags)

    return read


def figures(summary):
    return tuple(getattr(summary, name) for name in FIGURES)


def columns(order):
    return "".join("\t".join(line.split("\t")[i] for i in order) + "\n" for line in LOG.splitlines())


def tabbed(*lines):
    return "".join(line.replace(" | ", "\t") + "\n" for line in lines)


SAVED = {
    "clean": (LOG, "utf-8"),
    "fenced": ("```\n" + LOG.replace("keep", "Keep.").replace("größer", '"größer\n"') + "```\n", "utf-8"),
    "windows": (LOG.replace("\n", "\r\n"), "utf-16"),
    "old mac": (LOG.replace("\n", "\r"), "utf-8"),
    "german excel": ("sep=;\n" + LOG.replace("\t", ";").replace(".", ","), "utf-8-sig"),
    "unquoted commas": (LOG.replace("\t", ","), "utf-8"),
    "appended after a save": ((HEADER + ROWS[0]).replace("\t", ",") + "".join(ROWS[1:]), "utf-8"),
    "title, blanks, header": (
        "Results, status of my night\n\n" + LOG.replace("keep", "KEEP") + "\t\t\n" + HEADER,
        "utf-8-sig",
    ),
    "comments": ("# night one\n" + LOG.replace("d000000", "# lunch\nd000000") + "--- the end ---\n", "utf-8"),
    "commented header": ("# " + LOG, "utf-8"),
    "markdown": (
        "".join(f"| {x.replace(chr(9), ' | ')} |\n" for x in LOG.replace("\n", "\n---|---\n", 1).splitlines()),
        "utf-8",
    ),
    "aligned": (LOG.replace("\t", "    "), "utf-8"),
    "tabs lost": (LOG.replace("\t", " "), "utf-8"),
    "reordered": (columns([4, 2, 3, 1, 0]), "utf-8"),
    "no commits": (HEADER + "".join(row[7:] for row in ROWS), "utf-8"),
    "trailing tabs": (LOG.replace("\n", "\t\t\n"), "utf-8"),
    "other words": (
        LOG.replace("status", "Outcome")
        .replace("keep", "✅ kept")
        .replace("discard", "reverted")
        .replace("crash", "OOM"),
        "utf-8",
    ),
    "echoed": (LOG.replace("\t", r"\t"), "utf-8"),
    "partly echoed": (HEADER + ROWS[0] + "".join(ROWS[1:]).replace("\t", r"\t"), "utf-8"),
    "json lines": (
        "".join(json.dumps(dict(zip(HEADER.split(), row[:-1].split("\t"), strict=True))) + "\r\n" for row in ROWS),
        "utf-16",
    ),
    "crash first": (HEADER + ROWS[2] + "".join(ROWS[:2] + ROWS[3:]), "utf-8"),
}


@pytest.mark.parametrize("name", SAVED)
def test_it_reads_like_a_clean_one(read, name):
    summary = read(*SAVED[name])
    assert figures(summary) == ("val_bpb", "minimize", 5, 3, 1, 1, 1, 0.989)
    assert [(c.description, round(c.gain, 6)) for c in summary.changes] == [
        ("größer", 0.01),
        ("small [bold]gain", 0.001),
    ]
    assert "wider, deeper" in [entry.description for entry in summary.entries]
    assert not summary.warnings


def test_a_log_in_a_code_page_gives_the_same_figures(read):
    summary = read(SAVED["german excel"][0], "cp1252")
    assert figures(summary) == figures(read(LOG))
    assert [round(change.gain, 6) for change in summary.changes] == [0.01, 0.001]
    assert any("save the log as UTF-8" in warning for warning in summary.warnings)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["exp | steps | accuracy | status", "0 | 9 | 50% | baseline", "1 | 8 | 61.5% | keep"],
            ("accuracy", "maximize", 2, 2, 0, 0, 50, 61.5),
        ),
        (
            ["iteration | best | metric | kept", "0 | 5 | 5 | yes", "1 | 5 | 4 | no", "2 | 7 | 7 | yes"],
            ("metric", "maximize", 3, 2, 1, 0, 5, 7),
        ),
        (
            ["# metric_direction: lower_is_better", "id | score | result", "0 | 9 | baseline", "1 | - | keep"],
            ("score", "minimize", 2, 2, 0, 0, 9, 9),
        ),
        (
            ["commit | time_ms | status", "a | 1,200.5 | keep", "b | 1,100 | keep"],
            ("time_ms", "minimize", 2, 2, 0, 0, 1200.5, 1100),
        ),
        (
            ["commit | reward | status", "a | 0.0 | keep", "b | 0.0 | crash", "c | \u22121 | discard"],
            ("reward", "maximize", 3, 1, 1, 1, 0, 0),
        ),
        ([HEADER], ("val_bpb", "minimize", 0, 0, 0, 0, None, None)),
    ],
)
def test_other_columns(read, lines, expected):
    summary = read(tabbed(*lines))
    assert (figures(summary), summary.warnings) == (expected, [])


FOLLOWS_THE_SECOND = ["id | loss | wins | status"] + [f"{n} | {5 + n % 2} | {n * n} | keep" for n in range(6)]


@pytest.mark.parametrize(
    ("text", "rows", "best", "warning"),
    [
        (LOG.replace("discard", "pending"), 5, 0.989, "line 5: the status 'pending'"),
        (LOG + "f000000\t0.9\n", 6, 0.989, "line 7: the status is empty"),
        (LOG.replace("discard", "await_keep_or_revert"), 5, 0.989, "line 5: the status"),
        (LOG + "That is all\n", 5, 0.989, "line 7 is not a row"),
        (LOG + "Total\t4.088\t176\t\t\n", 5, 0.989, "line 7 holds units or totals"),
        (LOG.replace("0.989000", "0.9/0.8"), 5, 0.999, "'0.9/0.8', not a number"),
        ("".join(ROWS), 5, 0.989, "there is no header"),
        (columns([0, 1, 4]).replace("0.000000", ""), 5, 0.989, "no status column"),
        (LOG.replace("0.999000", "1.5"), 5, 0.989, "a keep at 1.5 is well short"),
        (LOG.replace("small [bold]gain", "baseline on another GPU"), 5, 0.989, "baseline is measured again"),
        (tabbed("id | foo | status", "0 | 3 | keep"), 1, 3, "--direction"),
        (tabbed("id | foo | bar | status", "0 | 3 | 4 | keep"), 1, 3, "though bar could be; --metric"),
        (tabbed("id | time | status", "0 | 1,200 | keep"), 1, 1200, "marking thousands"),
        (tabbed("id | time | status", "0 | 2s | keep", "1 | 900ms | discard"), 2, 2, "mixes the units ms, s"),
        (tabbed("id | note | status", "0 | fine | keep"), 1, None, "no column holds a score"),
        (tabbed(*FOLLOWS_THE_SECOND), 6, 25, "the verdicts follow wins, not loss"),
    ],
)
def test_a_guess_comes_with_its_cause(read, text, rows, best, warning):
    summary = read(text)
    assert (summary.rows, summary.best) == (rows, best)
    assert any(warning in line for line in summary.warnings), summary.warnings


def by_column(**cells):
    return tabbed(" | ".join(cells), *map(" | ".join, zip(*map(str.split, cells.values()), strict=True)))


VERDICTS = "keep discard keep discard keep"
NEW = "9.5 9.9 8.5 8.7 7.5"
OLD = "9.5 9.5 9.5 8.5 8.5"
RUNNING_BEST = "9.5 9.5 8.5 8.5 7.5"


@pytest.mark.parametrize(
    ("decoy", "values", "score"),
    [
        ("loss_before", OLD, "loss_after"),
        ("before", OLD, "after"),
        ("baseline_ms", "9.5 9.5 9.5 9.5 9.5", "new_ms"),
        ("prev_score", OLD, "current_score"),
        ("current_score", OLD, "candidate_score"),
        ("val_loss", OLD, "trial_loss"),
        ("best_val_loss", RUNNING_BEST, "wait"),
        ("top_score", RUNNING_BEST, "wait"),
        ("lap", "1 2 3 4 5", "wait"),
        ("lap", "1 2 3 1 2", "wait"),
        ("lap", "3 10 11 25 40", "wait"),
        ("when", "1800000000 1800000090 1800000400 1800000500 1800000777", "wait"),
    ],
)
def test_a_counter_or_an_old_score_is_not_the_score(read, decoy, values, score):
    summary = read(by_column(**{decoy: values, score: NEW}, status=VERDICTS))
    assert figures(summary) == (score, "minimize", 5, 3, 2, 0, 9.5, 7.5)


@pytest.mark.parametrize(("name", "values"), [("lap", "7 8 9 10 11"), ("best", RUNNING_BEST), ("old_loss", OLD)])
def test_nor_when_there_is_no_other(read, name, values):
    summary = read(by_column(status=VERDICTS, **{name: values}))
    assert (summary.kept, summary.best) == (3, None)
    assert "no column holds a score" in summary.warnings[0]


def test_a_score_may_look_like_one(read):
    assert read(by_column(seconds="5 3 8 4 6", best_loss=NEW, status=VERDICTS)).metric == "best_loss"
    assert read(by_column(tests_passed="1 2 3", status="keep keep keep")).best == 3


def test_a_baseline_without_a_row_is_named(read):
    summary = read(by_column(old_loss="9 8", new_loss="8 7", kept="yes yes"))
    assert summary.warnings == ["the first keep stands in as the baseline, though old_loss starts at 9"]


@pytest.mark.parametrize(
    ("cells", "counts", "warning"),
    [
        ({"check": "PASS FAIL REVERT PASS"}, (2, 1, 1), "not marked as discarded"),
        ({"status": "ok build_error ok ok"}, (2, 1, 1), "only if it beats"),
        ({"valid": "true false true true"}, (2, 1, 1), "only if it beats"),
        ({"lint": "pass pass fail pass", "tests": "pass fail pass pass"}, (2, 0, 2), "only if it beats"),
        ({"status": "ok failed ok ok", "kept": "yes no no yes"}, (2, 2, 0), ""),
        ({"guard": "pass fail pass pass", "status": "keep_a keep_failed not_kept keep_b"}, (2, 1, 1), ""),
        ({"guard": "fail fail pass pass", "status": "keep discard discard keep"}, (2, 2, 0), "guard shows a failure"),
        ({"remark": "fine FAIL slow fine"}, (2, 1, 1), "no status column"),
        ({"loss": "5 0 6 4"}, (2, 1, 1), "line 3: a score of 0"),
    ],
)
def test_a_failed_row_is_no_keep(read, cells, counts, warning):
    summary = read(by_column(**{"id": "a b c d", "loss": "5 1 6 4"} | cells))
    assert figures(summary)[3:] == (*counts, 5, 4)
    assert warning in " ".join(summary.warnings)
    assert bool(warning) == bool(summary.warnings)


def config(name, direction):
    return json.dumps({"type": "config", "name": "a goal", "metricName": name, "bestDirection": direction}) + "\n"


def runs(*results):
    return "".join(
        json.dumps({"run": n, "metric": score, "metrics": {"heap": 50 + score}, "status": status, "description": "x"})
        + "\n"
        for n, (score, status) in enumerate(results, 1)
    )


PI = config("loss", "higher") + runs((3, "keep"), (9, "checks_failed"), (0, "crash"), (2, "discard"), (4, "keep"))


def test_a_config_line_says_what_the_score_is(read):
    summary = read(PI + '{"type": "hook", "stage": "after"}\n' + config("unused", "lower"))
    assert (figures(summary), summary.warnings) == (("loss", "maximize", 5, 2, 1, 2, 3, 4), [])
    assert read(PI, metric="heap").best == 54
    assert figures(read(config("size", "lower"))) == ("size", "minimize", 0, 0, 0, 0, None, None)


def test_segments_are_not_mixed(read):
    text = PI + config("size", "lower") + runs((80, "keep"), (70, "keep"))
    summary = read(text)
    assert figures(summary) == ("size", "minimize", 2, 2, 0, 0, 80, 70)
    assert "5 runs left out; --metric chooses another: loss" in summary.warnings[0]
    assert figures(read(text, metric="loss")) == figures(read(PI))


@pytest.mark.parametrize("line", ['{"run": 6, "metr', "[" * 100_000 + "1", "7"], ids=["cut", "deep", "number"])
def test_a_broken_json_line_spoils_nothing_else(read, line):
    summary = read(PI + line)
    assert (summary.rows, summary.warnings) == (5, ["line 7: not a JSON object, so not counted"])


def test_flags_settle_a_guess(read):
    summary = read(
        tabbed("id | foo | bar | status", "0 | 3 | 4 | keep", "1 | 3 | 6 | keep"), metric="BAR", direction="maximize"
    )
    assert (summary.metric, summary.best, summary.warnings) == ("bar", 6, [])
    with pytest.raises(SetupError, match="Choose from: commit, val_bpb"):
        read(LOG, metric="loss")


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1.234,5", 1234.5),
        ("1 234", 1234),
        ("**0.5**", 0.5),
        ("0.5 ± 0.1", 0.5),
        ("1e-3", 0.001),
        ("nan", None),
        ("1e999", None),
        ("2026-01-02", None),
    ],
)
def test_numbers(cell, value):
    assert words.number(cell) == value


def test_what_is_no_log_is_refused(read, tmp_path):
    with pytest.raises(SetupError, match="no header"):
        read("just some words\n")
    with pytest.raises(SetupError, match="whole JSON object"):
        read(json.dumps([{"loss": 1}], indent=2))
    with pytest.raises(SetupError, match="no column of scores"):
        read('{"name": "a package"}')
    with pytest.raises(SetupError, match="workbook"):
        read("PK\3\4")
    os.truncate(tmp_path / "log.tsv", table.LARGEST_BYTES + 1)
    with pytest.raises(SetupError, match="over 50 MB"):
        gather(tmp_path / "log.tsv", None, None)


SCORES = [("val_bpb", -1), ("val_loss", -1), ("accuracy", 1), ("f1", 1), ("runtime_ms", -1), ("sharpe", 1)]
STATUSES = [("keep", "discard", "crash"), ("KEPT", "REVERTED", "ERROR"), ("accepted", "rejected", "timeout")]


@pytest.mark.parametrize("seed", range(200))
def test_a_night_reads_the_same_in_the_layouts_that_other_tools_use(read, seed):
    chance = random.Random(seed)
    (metric, sign), (keep, discard, crash) = chance.choice(SCORES), chance.choice(STATUSES)
    best = baseline = 0.6
    rows = []
    for number, status in enumerate([keep, keep, discard, *chance.choices([keep, discard, discard, crash], k=20)]):
        earlier = best
        step = chance.randint(1, 90) / 10_000 * sign * bool(number)
        score = round(best + step if status == keep else best - step, 4)
        best = score if status == keep else best
        cells = {metric: chance.choice(["0.000000", "", "nan"]) if status == crash else score, "status": status}
        cells |= {"description": f"idea {number}" if number else "baseline", "iteration": number}
        cells |= {"commit": f"a{number:06}", "best_so_far": best, "delta": f"{score - earlier:+.4f}"}
        rows.append(cells | {"timestamp": f"2026-03-08 01:{number:02}:00", "memory_gb": chance.choice([43.9, 44.2])})
    names = [metric, "status", "description", *chance.sample(list(rows[0])[3:], chance.randint(0, 4))]
    chance.shuffle(names)
    layout = chance.choice(["\t", ",", ";", " | ", "json"])
    lines = [layout.join(map(str, cells)) for cells in [names, *([row[name] for name in names] for row in rows)]]
    if layout == " | ":
        lines = [f"| {line} |" for line in lines]
    if layout == "json":
        lines = [json.dumps({name: row[name] for name in names}) for row in rows]
    counts = [sum(row["status"] == status for row in rows) for status in (keep, discard, crash)]
    direction = "maximize" if sign > 0 else "minimize"
    assert figures(read("\n".join(lines) + "\n")) == (metric, direction, len(rows), *counts, baseline, best)


@pytest.mark.skipif("PUBLIC_LOGS" not in os.environ, reason="PUBLIC_LOGS names a folder of logs with an expected.json")
def test_public_logs():
    folder = Path(os.environ["PUBLIC_LOGS"])
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        summary = gather(folder / name, None, None)
        assert bool(summary.warnings) == bool(expected["ambiguous"]), name
        assert expected["ambiguous"] or figures(summary) == tuple(expected[key] for key in FIGURES), name

"""Logs as other tools write them, and as editors and spreadsheets save them."""

import json
import os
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
    assert "wider, deeper" in [trial.description for trial in summary.trials]
    assert not summary.warnings


def test_a_log_in_a_code_page_gives_the_same_figures(read):
    summary = read(SAVED["german excel"][0], "cp1252")
    assert figures(summary) == figures(read(LOG))
    assert [round(change.gain, 6) for change in summary.changes] == [0.01, 0.001]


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


FOLLOWS_THE_SECOND = ["id | loss | wins | status"] + [f"{n} | {5 + n % 2} | {n} | keep" for n in range(6)]


@pytest.mark.parametrize(
    ("text", "rows", "best", "warning"),
    [
        (LOG.replace("discard", "pending"), 5, 0.989, "line 5: the status 'pending'"),
        (LOG + "f000000\t0.9\n", 6, 0.989, "line 7: the status is empty"),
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
        (tabbed(*FOLLOWS_THE_SECOND), 6, 5, "the verdicts follow wins, not loss"),
    ],
)
def test_a_guess_comes_with_its_cause(read, text, rows, best, warning):
    summary = read(text)
    assert (summary.rows, summary.best) == (rows, best)
    assert any(warning in line for line in summary.warnings), summary.warnings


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
    with pytest.raises(SetupError, match="workbook"):
        read("PK\3\4")
    os.truncate(tmp_path / "log.tsv", table.LARGEST_BYTES + 1)
    with pytest.raises(SetupError, match="over 50 MB"):
        gather(tmp_path / "log.tsv", None, None)


@pytest.mark.skipif("PUBLIC_LOGS" not in os.environ, reason="PUBLIC_LOGS names a folder of logs with an expected.json")
def test_public_logs():
    folder = Path(os.environ["PUBLIC_LOGS"])
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        summary = gather(folder / name, None, None)
        assert bool(summary.warnings) == bool(expected["ambiguous"]), name
        assert expected["ambiguous"] or figures(summary) == tuple(expected[key] for key in FIGURES), name

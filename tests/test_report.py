"""`report` from a log alone."""

import subprocess
import sys

import pytest

LOG = """\
commit\tval_bpb\tmemory_gb\tstatus\tdescription
a000000\t1.000000\t44.0\tkeep\tbaseline
b000000\t0.999000\t44.0\tkeep\tsmall [bold]gain
c000000\t0.000000\t0.0\tcrash\t"a lone quote
d000000\t0.900000\t44.0\tdiscard\ttoo much memory
e000000\t0.989000\t44.0\tkeep\tgrößer
"""


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LOG, "utf-8"),
        ("```\n" + LOG.replace("keep", "Keep.").replace("größer", '"größer\n"') + "```\n", "utf-8"),
        (LOG.replace("\n", "\r\n"), "utf-16"),
        (LOG.replace("\t", ";").replace(".", ","), "cp1252"),
        ("My night\n\n" + LOG.replace("keep", "KEEP") + "\t\t\t\t\n" + LOG.splitlines()[0], "utf-8-sig"),
    ],
)
def test_the_figures(space, text, encoding):
    (space.root / "results.tsv").write_bytes(text.encode(encoding))
    report = space.report()
    changes = report.pop("changes")
    counts = {"rows": 5, "kept": 3, "discarded": 1, "crashed": 1}
    rest = {"baseline": 1, "best": 0.989, "checked": None, "session": None, "warnings": []}
    assert report == {"metric": "val_bpb", "direction": "minimize", **counts, **rest}
    assert [(c["description"], round(c["gain"], 6)) for c in changes] == [("größer", 0.01), ("small [bold]gain", 0.001)]


def test_the_terminal_shows_the_largest_gain_first(space):
    space.write("other.tsv", LOG)
    text = space.cli("report", "other.tsv").stdout
    assert "3 kept, 1 discarded, 1 crashed" in text
    assert text.index("größer") < text.index("small [bold]gain")


def test_a_log_that_is_empty_missing_or_no_log(space):
    assert "There is no log" in space.cli("report", status=2).stderr
    space.write("results.tsv", "just some words\n")
    assert "no header" in space.cli("report", status=2).stderr
    space.write("results.tsv", LOG.splitlines()[0])
    assert (space.report()["rows"], space.report()["best"]) == (0, None)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "autoresearch", "--help"]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pydantic", "git", "yaml", "asyncio"}

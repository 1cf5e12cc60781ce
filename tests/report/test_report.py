"""What `report` says, in each of its forms."""

import csv
import itertools
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from spaces import PROJECT, Space, in_a_terminal, toy_space

from autoresearch.report import plot
from autoresearch.report.axis import Axis
from autoresearch.report.sources import gather
from autoresearch.search.categories import Categories

HOSTILE = "=1+1 [red]x[/] </script><img src=//a onerror=alert(1)> $\\frac$ a|b *c* `d` @me"
CURVE = "for step in range(5):\n    print(f'progress: {step / 4} loss: {params.A + 4 - step}')\n"


def write_log(space, rows):
    lines = [f"{n:07x}\t{score}\t1.0\t{status}\t{text}\n" for n, (score, status, text) in enumerate(rows)]
    space.write("results.tsv", "commit\tval_bpb\tmemory_gb\tstatus\tdescription\n" + "".join(lines))
    return gather(space.root / "results.tsv", None, None)


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    space = toy_space(Space(tmp_path_factory.mktemp("night")))
    space.write("score.py", space.read("score.py") + CURVE)
    idea = {"description": HOSTILE.replace(" [red]", "\t\x1b[31m[red]"), "hypothesis": "</details><b>why"}
    hostile = f"put('A', '3.0  # </pre><script>alert(2)</script>'); print(json.dumps({idea!r}))"
    space.run("B=4.5", hostile, "B=8.0", "B=1/0", "pass", "B=4.0", experiments=5)
    return space


def test_the_findings_of_a_log(space):
    rows = [(1.0, "keep", "baseline"), (0.9, "keep", "halve the batch"), (0.88, "keep", "lower LR")]
    rows += [(0, "crash", "deeper (OOM)")] * 2 + [(0, "crash", "a typo: NameError")]
    rows += [(0.881, "discard", "warmup"), (0.882, "discard", "dropout")] + [(0.95, "discard", "wider window")] * 6
    write_log(space, rows)
    report = space.report()
    assert [(c["experiment"], round(c["gain"], 3)) for c in report["changes"]] == [("1", 0.1), ("2", 0.02)]
    assert [miss["description"] for miss in report["near_misses"]] == ["warmup", "dropout"]
    assert [(c["cause"], c["count"]) for c in report["crashes"]] == [("out of memory", 2), ("NameError", 1)]
    assert [(c["name"], c["tried"], c["kept"]) for c in report["categories"][:3]] == [
        ("batch", 1, 1),
        ("optimiser", 1, 1),
        ("size", 8, 0),
    ]
    assert (report["plateau"], report["checked"], report["session"]) == (11, None, None)
    advice = " ".join(report["suggestions"])
    assert all(part in advice for part in ("last 11", "3 of 13", "largest gain further", "size (0 kept of 8)"))
    assert "near misses" not in advice  # both were losses
    first_screen = space.cli("report").stdout.splitlines()[:24]
    assert "unchecked" in first_screen[0]
    assert all(any(word in line for line in first_screen) for word in ("halve the batch", "Plateau", "Next", "●"))


def test_one_session_or_all(toy):
    toy.edit("score.py", "loss:", "max_diff:")  # a name that no guess would take for the score
    toy.configure(metric="max_diff")
    toy.run("A=4.0", flags=["--tag", "one"])
    toy.run("B=2.0", "B=9.0", flags=["--tag", "two"])
    whole, first = toy.report(), toy.report("--tag", "one")
    assert (whole["rows"], whole["baseline"], whole["best"], whole["checked"]["gain"]) == (5, 10, 6, 3)
    assert [(s["tag"], s["search_gain"]) for s in whole["sessions"]] == [("one", 1), ("two", 3)]
    assert [change["experiment"] for change in whole["changes"]] == ["two/1", "one/1"]
    assert (first["rows"], first["best"], first["checked"]["gain"]) == (2, 9, 1)
    assert "+A = 4.0" in toy.cli("show", "one/1").stdout
    assert "Choose from: one, two" in toy.cli("report", "--tag", "three", status=2).stderr
    (toy.root / "results.tsv").unlink()
    assert toy.report()["changes"] == whole["changes"]


def test_show(night):
    text = night.cli("show", 2).stdout
    assert all(
        part in text for part in (HOSTILE, "</details><b>why", "keep: better by 2.00", "-A = 5.0", "loss 7.500000")
    )
    assert ".autoresearch/sessions/" in text
    assert night.cli("show", night.column("commit")[2]).stdout == text
    assert "ZeroDivisionError" in night.cli("show", 4).stdout
    assert "from 0 to 5" in night.cli("show", 6, status=2).stderr


def test_a_networks_categories_apply_only_to_a_network_and_to_whole_words(space):
    rows = [(1, "keep", "baseline"), (0.9, "keep", "raise SSL_RETRIES"), (0.8, "keep", "convert the loop")]
    write_log(space, [*rows, (0.7, "keep", "wider window of requests"), (0.6, "keep", "cache the parser")])
    space.write("results.tsv", space.read("results.tsv").replace("val_bpb", "seconds"))
    assert {category["name"] for category in space.report()["categories"]} == {"other", "speed"}
    assert [Categories().of_text(text) for text in ("SSL_RETRIES", "convert the loop", "abnormal")] == [None] * 3


def test_a_wait_for_the_gates_is_not_blamed_on_the_agent(toy):
    toy.configure(check="sleep 1")
    toy.run("A=4.0", "A=3.0")
    seconds = toy.report()["session"]["seconds"]
    assert seconds["gates"] >= 2


def test_what_the_best_holds_goes_by_the_diff(toy):
    toy.configure(min_gain=0.5)
    toy.run("A=4.9", "put('A', 4.9); put('B', 4.0); print('both')")
    assert toy.column("status") == ["keep", "discard", "keep"]
    assert toy.report()["near_misses"] == []


def test_every_field_of_the_json_is_documented(night):
    fields = set(re.findall(r"'(\w+)': ", str(night.report())))
    assert fields - set(re.findall(r"`(\w+)`", (PROJECT / "docs/report.md").read_text())) == set()


def test_in_a_terminal_a_draft_is_written_only_after_a_yes(night, space):
    shutil.copytree(night.root, space.root, dirs_exist_ok=True)
    before = space.read("program.md")
    command = ["report", "--suggest", *space.agent("open('program.md', 'a').write('Lower A.')")]
    assert "To accept the draft: cp" in in_a_terminal(space, *command, typed="\x04").stdout
    assert space.read("program.md") == before
    assert "Wrote program.md" in in_a_terminal(space, *command, typed="y\n").stdout
    assert space.read("program.md") == before + "Lower A.\n"


def test_text_stays_text(night):
    night.env["COLUMNS"] = "200"
    assert HOSTILE in night.cli("report", "--plot", "p.svg").stdout
    assert f"<!-- #2 {HOSTILE[:14]}" in night.read("p.svg")
    ElementTree.parse(night.root / "p.svg")
    with (night.root / "results.tsv").open() as file:
        assert list(csv.reader(file, delimiter="\t"))[3][4] == f"'{HOSTILE}"
    tokens = MarkdownIt("commonmark").enable("table").parse(night.cli("report", "--markdown").stdout)
    cells = [token.children for token in tokens if token.type == "inline" and token.content.startswith("\\=1")]
    assert [{part.type for part in cell} for cell in cells] == [{"text", "code_inline"}]
    assert "".join(part.content for part in cells[0]) == HOSTILE


def test_the_labels_are_plain_and_the_counts_are_those_of_status(night):
    text = night.cli("report").stdout
    assert not re.search(r"(?m)^(Rows|Worked|Taste) ", text)
    assert re.search(r"Experiments +5 tried: 3 kept, 1 discarded, 1 crashed", text)
    assert "5 of 5 tried, 3 kept" in night.cli("status").stdout
    assert night.report()["session"]["generative_taste"] is not None


def test_a_write_up_has_only_the_prose_of_a_model_and_no_figure_that_it_made_up(toy):
    note = (
        "## Lower *A*\n\nIt gained 77.7. ![a picture](x.png)\n\n```python\nfenced = True\n```\n\n"
        "cell | other\n--- | ---\nmade | up\n\n<div>markup</div>\n\n- `A` matters"
    )
    toy.configure(system={"roles": {"writer": True}})
    toy.run(f"print({note!r}) if role else put('A', 4.0)")
    prose = (toy.session_folder() / "write-up.md").read_text().partition("a model\n")[2]
    assert prose.split() == ["Lower", "A", "It", "gained", "(figure", "left", "out).", "A", "matters"]


def test_labels_do_not_collide(space):
    summary = write_log(space, [(1 + 0.5**n, "keep", f"change {n} " + "long " * 30) for n in range(40)])
    figure = plot.draw(summary)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == plot.MOST_LABELS
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(box.x1, box.y1) and figure.bbox.contains(box.x0, box.y0) for box in boxes)


@pytest.mark.parametrize(("first", "stray"), [(1.0, 300), (1.0, 0), (300, 0.97)])
def test_one_outlier_cannot_flatten_the_axis(space, first, stray):
    keeps = [(score, "keep", "") for score in (first, 0.99, 0.98, 0.96, 0.95)]
    summary = write_log(space, [*keeps, (stray, "discard", ""), (0.97, "discard", "")])
    axis = Axis.of(summary.entries, summary.direction)
    assert 0.94 < axis.low < 0.95 < 0.99 < axis.high < 1.01


def test_wrong_usage(space):
    assert "There is no log" in space.cli("report", status=2).stderr
    write_log(space, [])
    assert "no score to plot" in space.cli("report", "--plot", "p.png", status=2).stderr
    assert ".png, .svg or .pdf" in space.cli("report", "--plot", "p.doc", status=2).stderr
    assert "file to write" in space.cli("report", "--html", "results.tsv", status=2).stderr
    assert "minimize" in space.cli("report", "--direction", "sideways", status=2).stderr
    assert "No experiments yet" in space.cli("report", "--html", "out/p.html").stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "autoresearch", "--help"]
    imported = {
        line.split()[-1] for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pydantic", "git", "yaml", "asyncio"}

"""The page of `report --html`, in a real browser. The live page runs the same script."""

import json
import re

import pytest
from pages import PHONE
from spaces import Space, toy_space, wait_until

from autoresearch.commands import static_page
from autoresearch.record.workspace import Workspace
from autoresearch.report.digits import Digits
from autoresearch.report.sources import gather_session

HOSTILE = "</script><img src=//a onerror=alert(1)> <!-- " + "w" * 80
# The loss at each step is A + the seed + the steps left, so two curves of one seed differ by their A.
CURVE = """\
for step in range(5):
    print(f"progress: {step / 4} loss: {params.A + int(seed) + 4 - step}")
for line in range(150):
    print("chatter", line)
assert params.B != 7, "seven is unlucky"
"""
LUCK = "import os, params\nseed = int(os.environ['AUTORESEARCH_SEED'])\n"


def idea(edit, **words):
    return f"{edit}; print(json.dumps({words!r}))"


def written(space, *flags):
    space.cli("report", "--html", space.base / "page.html", *flags)
    return (space.base / "page.html").as_uri()


def names(page):
    return [name.removeprefix("#") for name in page.locator("#experiments td.order").all_inner_texts()]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    space = toy_space(Space(tmp_path_factory.mktemp("night")))
    space.edit("score.py", 'print(f"loss', CURVE + 'print(f"loss')
    space.edit("params.py", "A = 5.0", "# dropout is near every edit\nA = 5.0")
    space.commit()
    space.run(
        idea("put('A', 4.0)", description="less dropout", hypothesis="It overfits no more than #0"),
        idea("put('A', '3.0  # </pre><script>alert(2)</script>')", description=HOSTILE, hypothesis="<b>why</b>"),
        "A=8.0",
        "A=300.0",
        "B=7",
    )
    return written(space)


def test_the_table_sorts_and_filters_by_what_was_said(night, open_page):
    page = open_page(night)
    assert names(page) == list("543210")
    for order in ("210345", "430125"):  # the crash has no score
        page.get_by_role("button", name="Score").click()
        assert names(page) == list(order)
    for words, found in {"dropout": "1", "OVERFITS less": "1", "unlucky": "5", "#3": "3", "chatter": ""}.items():
        page.fill("#filter", words)
        assert names(page) == list(found), words
    page.fill("#filter", "")
    page.get_by_label("Verdict").select_option("Kept")
    assert (names(page), page.inner_text("#found")) == (["1", "2"], "2 found")
    assert "2 kept" in page.inner_text("#tiles")


def test_an_experiment_has_an_address_and_opens_with_its_verdict_hypothesis_and_diff(night, open_page):
    page = open_page(night, PHONE)
    page.click("#tiles a")
    tops = [page.locator(f"#experiment .{part}").bounding_box()["y"] for part in ("verdict", "hypothesis", "diff")]
    assert tops == sorted(tops)
    assert tops[-1] < PHONE["height"] - 100
    assert page.inner_text("#experiment .title") == HOSTILE
    assert page.inner_text(".hypothesis") == "<b>why</b>"
    assert page.inner_text(".added").strip() == "+A = 3.0  # </pre><script>alert(2)</script>"
    assert page.inner_text(".runs summary").startswith("1 run on 1 seed")

    page.locator("#experiment dd a", has_text="#1").click()
    page.get_by_text("It overfits").wait_for()
    page.reload()
    page.locator(".hypothesis a").click()
    page.locator("#experiment .title", has_text="baseline").wait_for()
    for _ in range(3):
        page.go_back()
    page.locator("#experiment").wait_for(state="detached")
    page.goto(f"{night}#e99")
    page.get_by_text("There is no such experiment").wait_for()


def test_the_findings_and_the_tree_link_their_experiments(night, open_page):
    page = open_page(night)
    assert page.locator("#families").count() == 0
    page.get_by_role("link", name="Tree").click()
    page.locator("#families").wait_for()
    assert [family.locator(".badge").all_inner_texts() for family in page.locator(".family").all()][-1] == list("345")
    page.get_by_role("link", name="Findings").click()
    page.locator("section", has_text="Crashes").last.get_by_role("link", name="#5").click()
    assert "unlucky" in page.inner_text(".verdict")


def test_output_opens_at_its_error_and_every_experiment_has_some(night, open_page):
    page = open_page(f"{night}#e5", PHONE)
    assert page.inner_text(".output .error").strip() == "AssertionError: seven is unlucky"
    box, error = (page.locator(part).bounding_box() for part in (".output", ".error"))
    assert box["y"] < error["y"] < box["y"] + box["height"] - error["height"]
    for name in (2, 3):  # a keep and a discard
        assert "chatter 149" in open_page(f"{night}#e{name}").inner_text(".output")


def test_a_phone_gives_descriptions_its_whole_width(night, open_page):
    page = open_page(night, PHONE)
    assert page.locator("td.description").first.bounding_box()["width"] > 290
    for address in ("overview", "findings", "constants", "tree", "e2"):
        page.goto(f"{night}#{address}")
        page.reload()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address


def test_the_progress_chart_has_titles_hover_zoom_and_a_log_scale(night, open_page):
    page = open_page(night)
    chart = page.locator("[data-chart=progress]")
    assert "loss, lower is better" in chart.locator(".axis-title").all_text_contents()
    assert chart.locator(".rug .outlines").get_attribute("d").count("M") == 1  # the crash is no dot
    assert chart.locator(".rug .dots").get_attribute("d") == ""

    def highest_tick():
        return float(chart.locator(".y-tick").all_text_contents()[-1])

    assert highest_tick() < 20  # the score of 305 lies at the edge
    chart.get_by_role("button", name="Log").click()
    assert highest_tick() >= 100
    chart.get_by_role("button", name="Log").click()

    frame = chart.locator("svg").first.bounding_box()
    x, y = map(float, re.match(r"M([\d.]+) ([\d.]+)", chart.locator(".good .dots").get_attribute("d")).groups())
    x, y = frame["x"] + x, frame["y"] + y
    page.mouse.move(x, y)
    assert "less dropout" in chart.locator(".tooltip").inner_text()
    page.mouse.move(x - 30, y)
    page.mouse.down()
    page.mouse.move(x + 30, y, steps=3)
    page.mouse.up()
    assert chart.locator(".x-tick").all_text_contents() == ["1"]
    chart.get_by_role("button", name="Reset zoom").click()
    page.mouse.click(x, y)
    assert page.inner_text("#experiment .title") == "less dropout"


def test_any_two_curves_can_be_overlaid_or_subtracted(night, open_page):
    page = open_page(f"{night}#e2")
    chart = page.locator("#experiment .chart").first

    def first_tooltip():
        chart.locator("svg").first.focus()
        page.keyboard.press("ArrowRight")
        return chart.locator(".tooltip div").all_inner_texts()[1:]

    assert first_tooltip() == ["#2, seed 1: 8", "#1, seed 1: 9"]
    page.fill("#against", "3")
    assert first_tooltip() == ["#2, seed 1: 8", "#3, seed 1: 13"]
    page.get_by_role("button", name="Difference").click()
    assert first_tooltip() == ["Difference: -5"]


def test_a_constant_shows_score_against_value(night, open_page):
    page = open_page(f"{night}#constants")
    chart = page.locator("[data-chart='constant A']")
    chart.locator("svg").first.focus()
    seen = []
    for _ in range(5):
        page.keyboard.press("ArrowRight")
        value, result = chart.locator(".tooltip div").all_inner_texts()[:2]
        seen.append((float(value.removeprefix("A = ")), float(result.split()[-1])))
    assert seen == [(a, a + 5) for a in (3, 4, 5, 8, 300)]


def test_the_keyboard_is_enough_and_the_theme_lasts(night, open_page):
    page = open_page(night)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.reload()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light

    page.keyboard.press("/")
    page.keyboard.type("dropout")
    for _ in range(8):  # past the menu and the six headers
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#experiment:focus .title") == "less dropout"
    page.keyboard.press("Escape")
    assert page.inner_text("a:focus") == "#1"


@pytest.mark.parametrize(
    ("holdout", "finding", "note"),
    [
        ("print('loss:', 10 - params.A * (1 + seed % 3 / 100))", "worse than the baseline", "did not hold"),
        ("assert params.A == 5 or seed % 3, 'canary'\nprint('loss:', params.A)", "failed its check", "did not hold"),
        ("assert params.A < 5 or seed % 3, 'canary'\nprint('loss:', params.A)", "unchecked", "may be luck"),
    ],
)
def test_a_failed_or_missing_check_does_not_read_as_a_win(toy, open_page, holdout, finding, note):
    toy.write("holdout.py", LUCK + holdout)
    toy.configure(holdout="$AUTORESEARCH_PYTHON -S holdout.py")
    toy.commit()
    toy.run("A=4.0")
    page = open_page(written(toy), PHONE)
    assert finding in page.inner_text("h1")
    assert note in page.inner_text("header")
    assert page.locator("header .good").count() == 0
    assert page.inner_text("[data-name='1'] .badge") == ("kept" if finding == "unchecked" else "withdrawn")
    assert "canary" not in (toy.base / "page.html").read_text()


def test_a_doubt_is_on_the_first_screen_of_a_phone(toy, open_page):
    toy.run("A=4.0")
    journal = toy.session_folder() / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"suspicious":false', '"suspicious":true'))
    page = open_page(written(toy), PHONE)
    assert page.inner_text("h1").startswith("In doubt.")
    assert page.locator("header .good").count() == 0
    claim, doubt = (page.locator(part).bounding_box() for part in ("#claim", "#claim .doubt"))
    assert doubt["y"] + doubt["height"] <= claim["y"] + claim["height"]
    page.click("#claim a")
    assert page.inner_text("#experiment .badge") == "in doubt"


def test_a_score_has_the_digits_of_its_noise_everywhere(toy, open_page):
    toy.write("params.py", "A = 1598964.7333\nB = 5.0\nNOISE = 30\nSLEEP = 0\n")
    toy.configure(rigor=None)
    toy.commit()
    toy.run("A=1.5e6")
    best = Digits.for_noise(toy.report()["session"]["matched_noise"]).score(toy.report()["best"])
    assert re.fullmatch(r"1,(499|500),\d{3}(\.\d)?", best)
    page = open_page(f"{written(toy)}#e1")
    for place in ("#tiles", "[data-name='1'] .score", "#experiment .bar"):
        assert best in page.inner_text(place)
    page.click("text=Findings")
    assert best in page.inner_text(".tab dl")
    assert not re.search(r"\de\+0|\d{7}\.\d", page.inner_text("main"))


def test_a_suite_shows_its_rows(toy, open_page):
    toy.write("score.py", "import params\nprint('test_sort:', params.A)\nprint('test_parse:', params.B)\n")
    toy.configure(metric="test_*")
    toy.commit()
    toy.run("A=4.0")
    page = open_page(f"{written(toy)}#e1")
    assert page.locator("#experiment tr", has_text="test_sort").inner_text().split() == ["test_sort", "5", "4", "0.8"]


def test_several_sessions_and_a_log_alone(toy, open_page):
    toy.run("A=4.0", flags=["--tag", "one"])
    toy.run("B=2.0", flags=["--tag", "two"])
    page = open_page(written(toy))
    assert names(page) == ["two/1", "two/0", "one/1", "one/0"]
    page.click("#tiles a")
    assert page.inner_text(".added").strip() == "+B = 2.0"

    toy.write("other.tsv", toy.read("results.tsv"))
    page = open_page(f"{written(toy, 'other.tsv')}#e3")
    assert "luck" in page.inner_text("#claim")
    assert page.inner_text("#experiment .title") == "set B=2.0"
    toy.write("other.tsv", "commit\tloss\tstatus\tdescription\n")
    assert "No experiments yet" in open_page(written(toy, "other.tsv")).inner_text("h1")


def test_nothing_of_a_hidden_file_reaches_the_page(toy):
    toy.write("answers.txt", "canary")
    leak = "text = open('answers.txt').read()\nprint(text)\nprint(f'{text}: 3' * (params.A < 5))\n"
    toy.write("score.py", toy.read("score.py") + leak + "assert params.B == 5, text\n")
    gate = "import params; assert params.A != 9, open('answers.txt').read()"
    toy.configure(hidden=["answers.txt"], check=f'$AUTORESEARCH_PYTHON -S -c "{gate}"')
    toy.commit()
    toy.run("A=4.0", "B=4.0", "A=9")
    assert all("canary" in toy.cli("show", number).stdout for number in (1, 2, 3))
    for flags in ([], ["--tag", toy.session_folder().name]):
        written(toy, *flags)
        text = (toy.base / "page.html").read_text()
        assert "AssertionError" in text
        assert "canary" not in text


def test_the_closing_check_of_an_open_session_does_not_reach_the_page(toy):
    hold = toy.base / "hold"
    hold.touch()
    wait = f"while [ $AUTORESEARCH_SEED = 1003 -a -e {hold} ]; do sleep 0.05; done"
    toy.configure(holdout=f"{wait}; echo loss: 777.5")
    runner = toy.start("run", *toy.agent("A=4.0"), "--max-experiments", 1)
    wait_until(lambda: any(event["request"]["seed"] == 1003 for event in toy.events("run_began")))
    written(toy)
    assert "777.5" not in (toy.base / "page.html").read_text()
    hold.unlink()
    runner.wait()
    written(toy)
    assert "777.5" in (toy.base / "page.html").read_text()


def test_the_output_on_the_page_is_bounded(toy, monkeypatch):
    toy.write("score.py", "print('x' * 99 + '\\n', end='')\n" * 500 + toy.read("score.py"))
    toy.commit()
    toy.run("A=4.0", "A=6.0", "A=7.0", "A=8.0")
    monkeypatch.setattr(static_page, "MOST_OUTPUTS", 1)
    workspace = Workspace(toy.root)
    summary = gather_session(workspace, workspace.session())
    text = static_page.render(workspace, summary, gather_again=None)
    parts = json.loads(re.search(r'application/json">(.*?)</script>', text)[1])["parts"]
    sizes = [len("".join(parts[f"experiment/{number}"].get("output", []))) for number in range(5)]
    assert [bool(size) for size in sizes] == [True, True, False, False, True]
    assert max(sizes) <= 8000

"""`status --json`, and `status --web` in a real browser."""

import http.client
import json
import re
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
from pages import PHONE, LongSession, served
from spaces import wait_until

from autoresearch.commands.live_page import LivePage
from autoresearch.history import events
from autoresearch.history.values import Failure
from autoresearch.record.journal import Journal
from autoresearch.record.workspace import Workspace

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>" + "w" * 80
# Each run shows a curve, and then waits for as long as a file named after its A, seed or number is there.
WAITING = """\
import os, time, params
for step in range(3):
    print(f"progress: {{step / 4}} loss: {{params.A + 4 - step}}")
print("<i>spoken</i>")
names = (params.A, os.environ["AUTORESEARCH_SEED"], "e" + os.environ.get("AUTORESEARCH_EXPERIMENT", ""))
holds = [{folder!r} + f"/hold-{{name}}" for name in names]
while any(map(os.path.exists, holds)):
    time.sleep(0.05)
"""
# Notes every place at which the parts are seen, in every frame.
WATCH = """selectors => {
  for (const box of document.querySelectorAll("html, aside")) box.style.overflowAnchor = "none";
  window.looks = 0;
  window.places = Object.fromEntries(selectors.map((selector) => [selector, new Set()]));
  (function look() {
    for (const selector of selectors) {
      const { x, y } = document.querySelector(selector).getBoundingClientRect();
      places[selector].add(`${x} ${y}`);
    }
    looks += 1;
    requestAnimationFrame(look);
  })();
}"""


@pytest.fixture
def held(toy):
    toy.write("score.py", WAITING.format(folder=str(toy.base)) + toy.read("score.py"))
    toy.commit()
    return toy


@pytest.fixture
def address(toy):
    with served(toy) as address:
        yield address


def get(address, path="", method="GET", **headers):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(method, url.path + path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def status(space):
    return json.loads(space.cli("status", "--json").stdout)


def sees(page, selector, text):
    page.locator(selector, has_text=text).first.wait_for(state="attached")


def names(page):
    return [int(name.removeprefix("#")) for name in page.locator("#experiments td.order").all_inner_texts()]


@pytest.mark.parametrize("browser", ["open_page", "open_in_firefox"])
def test_on_a_phone_nothing_moves_through_ten_verdicts(held, address, browser, request):
    def wait_for(page, selector, text=""):
        wait_until(lambda: page.evaluate(f"document.querySelector({selector!r})?.textContent.includes({text!r})"))

    open_page = request.getfixturevalue(browser)
    values = [3.9, 6.1, 3.7, 6.2, 3.5, 6.3, 6.4, 3.1, 6.5, -1.0]
    held.write("score.py", held.read("score.py") + "assert params.A > 0\n")
    for value in values:
        (held.base / f"hold-{value}").touch()
    plan = [f"put('A', {value}); print('a longer story ' * {index})" for index, value in enumerate(values)]
    held.start("run", *held.agent("A=4.0", *plan), "--max-experiments", 11)
    top, panel = open_page(address, PHONE), open_page(f"{address}#e1", PHONE)
    wait_for(top, "#now", "Running #2")
    wait_for(panel, ".diff", "+A = 4.0")
    wait_for(panel, "#experiment .chart", "#0, seed 1")
    assert top.evaluate("[innerWidth, innerHeight]") == [375, 667]
    assert panel.evaluate("(document.getElementById('experiment').scrollTop = 60)")
    top.evaluate(f"({WATCH})(['#claim', '#claim h1', '#tiles', '#now', 'nav', '#experiments'])")
    panel.evaluate(f"({WATCH})(['#claim', '.diff'])")
    for number, value in enumerate(values, 2):
        wait_for(top, "#now", f"Running #{number},")
        (held.base / f"hold-{value}").unlink()
    for page in (top, panel):
        wait_for(page, "#state", "Ended")
        assert page.evaluate("document.querySelectorAll('#experiments td.order').length") == 12
        assert page.evaluate("looks") > 10
        places = page.evaluate("Object.values(places).map((seen) => [...seen])")
        assert {len(seen) for seen in places} == {1}, places
    assert top.evaluate("document.getElementById('now').getBoundingClientRect().bottom") <= PHONE["height"]


def test_a_page_that_was_open_all_night_equals_a_fresh_one(held, address, open_page):
    held.write("params.py", held.read("params.py").replace("B =", "\n\n\n\nB ="))
    held.configure(overlap=True)
    held.commit()
    tabs = ("overview", "findings", "constants", "tree")
    pages = {tab: open_page(f"{address}#{tab}") for tab in tabs}
    page = pages["overview"]
    sees(page, "h1", "No session yet")
    plan = ["B=4.0", "A=4.5", "A=7.0", "SLEEP=1/0", "put('A', 4 - turn / 100 if turn % 2 else 10.0 + turn)"]
    holds = [held.base / f"hold-e{number}" for number in (7, 8, 9)]
    for hold in holds:
        hold.touch()
    night = ["run", *held.agent(*plan), "--workers", 3]
    runner = held.start(*night, "--max-experiments", 9)
    wait_until(lambda: set(range(7)) <= set(names(page)) and page.locator("#now .run").count() > 0)
    page.get_by_role("button", name="Score").click()
    pages["e1"] = open_page(f"{address}#e1")

    runner.kill()
    sees(page, "#now", "autoresearch run resumes it")
    assert page.title().startswith("Runner lost")
    for hold in holds:
        hold.unlink()
    held.cli(*night, "--max-experiments", 12)
    keep = status(held)["best_experiment"]
    sees(page, f"[data-name='{keep}'] .badge", "kept")
    held.cli("undo", keep, "--reason", "not wanted")
    sees(page, f"[data-name='{keep}'] .badge", "undone")

    for tab, old in pages.items():
        fresh = open_page(f"{address}#{tab}")
        if tab == "overview":
            fresh.get_by_role("button", name="Score").click()
        sees(fresh, "#state", "Ended")
        with suppress(AssertionError):  # the next line shows what differs
            wait_until(lambda old=old, fresh=fresh: old.evaluate(CONTENTS) == fresh.evaluate(CONTENTS), seconds=10)
        assert old.evaluate(CONTENTS) == fresh.evaluate(CONTENTS), tab
        fresh.close()
    # The rows that came one by one are also those of the report, which reads the whole journal at once.
    held.cli("report", "--html", held.base / "page.html")
    static = open_page((held.base / "page.html").as_uri())
    static.get_by_role("button", name="Score").click()
    assert static.inner_text("#experiments") == page.inner_text("#experiments")
    now = status(held)
    assert f"{now['kept']} kept" in page.inner_text("#tiles")
    assert page.locator(".tile", has_text="Experiments").locator(".value").inner_text() == str(now["experiments"])


# Every element, with its attributes and text.
CONTENTS = """() => [...document.querySelectorAll("#page *")].map((element) => [
  element.tagName,
  [...element.attributes].map(({ name, value }) => `${name}=${value}`).sort(),
  [...element.childNodes].map((node) => node.data).join(""),
])"""


def test_updates_keep_the_selection_the_scroll_and_the_sort(toy, address, open_page):
    toy.run("A=6.0")
    session = LongSession(toy)
    session.add(40)
    page = open_page(address, PHONE)
    row = page.locator("[data-name='20']")
    row.scroll_into_view_if_needed()
    row.locator(".description").select_text()
    place = row.bounding_box()["y"]
    session.add(5)
    sees(page, "td", "idea 45")
    assert page.evaluate("String(getSelection())").strip() == "idea 20"
    assert row.bounding_box()["y"] == pytest.approx(place, abs=1)

    page.get_by_role("button", name="Score").click()
    session.add(4)
    sees(page, "td", "idea 49")
    scores = list(map(float, page.locator("td.score").all_inner_texts()))
    assert (len(scores), scores) == (50, sorted(scores))


def test_the_page_says_what_the_night_is_doing(held, address, open_page):
    setting_up = held.base / "hold-setup"
    for name in ("setup", "3.0"):
        (held.base / f"hold-{name}").touch()
    held.configure(setup=f"while [ -e {setting_up} ]; do sleep 0.05; done")
    page = open_page(address)
    runner = held.start("run", *held.agent(f"put('A', 4.0); print({HOSTILE!r})", "A=3.0"), "--for", "5h")
    sees(page, "#now", "is setting up")
    setting_up.unlink()
    sees(page, "#now", "Running #2")
    sees(page, "[data-chart=featured]", "#2, seed 1")
    assert page.title().startswith("Running · The gain is unchecked")
    assert "may be luck" in page.inner_text("#claim")
    assert re.search(r"Time left\s+\dh\d\dm", page.inner_text("#tiles"))
    assert page.inner_text("[data-name='1'] .description") == HOSTILE

    page.click("#now .run a")
    sees(page, "#experiment .diff", "+A = 3.0")
    place = page.locator(".diff").bounding_box()
    held.cli("stop", "--no-check")
    sees(page, "#now", "it stops, as you asked")
    assert page.title().startswith("Stopping")
    (held.base / "hold-3.0").unlink()
    sees(page, "#experiment .badge", "kept")
    sees(page, "#experiment .output", "<i>spoken</i>")
    assert page.locator(".diff").bounding_box() == place
    runner.wait()

    held.run("A=9.0", flags=["--tag", "second"])
    sees(page, "#now", "Session second has ended")
    assert names(page) == [1, 0]


def test_the_page_says_when_a_limited_agent_is_asked_again(held):
    (held.base / "hold-4.0").touch()
    held.start("run", *held.agent("A=4.0"), "--max-experiments", 1)
    held.wait_for_run(1)
    journal = Journal(held.session_folder())
    journal.append(events.TurnBegan(turn=2, agent="claude"))
    journal.append(events.TurnEnded(turn=2, failure=Failure(kind="limit", message="out of quota", retry_at=4e9)))
    lines = LivePage(Workspace(held.root)).news()["head"]["now"]
    assert re.fullmatch(r"Next: claude is asked again at .*\d\d:\d\d\.", lines[0])
    assert "out of quota" in lines[1]


def test_a_page_whose_server_is_gone_says_so_and_stops_asking_another(toy, open_page):
    toy.run("A=4.0")
    with served(toy) as address:
        page = open_page(address)
        sees(page, "#state", "Ended")
    sees(page, "#stale", "does not answer")
    assert (page.inner_text("#state"), page.title().split()[0]) == ("Stale", "Stale")
    page.clock.install()
    with served(toy, "--port", urlsplit(address).port):
        sees(page, "#stale", "Open the new address")
        asked = []
        page.on("request", asked.append)
        page.clock.run_for(60_000)
        assert names(page) == [1, 0]
        assert asked == []


def test_five_thousand_experiments(toy, address, open_page):
    toy.run("A=6.0")
    session = LongSession(toy)
    session.add(5000)
    page = open_page(address, PHONE)
    assert page.locator("#page *").count() < 1000
    page.fill("#filter", "idea 4321")
    page.click("td a:text('#4321')")
    assert page.inner_text(".added").strip() == "+A = 6.0"

    had = json.loads(get(address, "news")[1])
    session.add(1)
    news = json.loads(get(address, f"news?edition={had['edition']}&revisions={had['revisions']}")[1])
    assert (len(had["rows"]), [row["name"] for row in news["rows"]]) == (5001, ["5001"])


def test_only_the_whole_address_on_loopback_reads_and_nothing_writes(address):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{22}/", address)
    assert get(address)[0] == get(address, Host="localhost:9")[0] == 200
    assert get(address, Host="example.test")[0] == get(address, Host="127.0.0.1.example.test")[0] == 403
    assert get(address[:-2] + "/")[0] == get(address.rsplit("/", 2)[0] + "/news")[0] == 403
    assert get(address, "../../program.md")[0] == get(address, "experiment/x")[0] == 404
    assert get(address, method="POST")[0] == 501


def test_the_closing_check_and_withheld_output_are_sealed_until_the_end(held, address):
    holdout = "echo canary; echo progress: 0.9 loss: 777; $AUTORESEARCH_PYTHON score.py; echo loss: 777"
    held.configure(holdout=holdout, feedback="numbers")
    (held.base / "hold-1003").touch()
    runner = held.start("run", *held.agent("A=4.0"), "--max-experiments", 1)
    wait_until(lambda: any(event["request"]["seed"] == 1003 for event in held.events("run_began")))

    def everything():
        paths = ["news", "findings", "experiment/0", "experiment/1", "curves/0", "curves/1"]
        answers = [get(address, path) for path in paths]
        assert {code for code, _ in answers} == {200}
        return "".join(text for _, text in answers)

    during = status(held)
    assert (during["state"], during["best"], during["checked"]) == ("running", 9, None)
    assert [(run["purpose"], run["curve"]) for run in during["running"]] == [("check", [])]
    assert not re.search(r"canary|777\.0|spoken", everything())
    (held.base / "hold-1003").unlink()
    runner.wait()
    assert (status(held)["state"], status(held)["checked"]["pairs"]) == ("ended", 3)
    assert "777.0" in everything()
    assert "spoken" in everything()
    assert "canary" not in everything()

"""`status --json`, and `status --web` in a real browser."""

import http.client
import json
import re
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
from spaces import CLI, wait_until

from autoresearch.history import events
from autoresearch.record.journal import Journal

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>" + "w" * 80
PHONE = {"width": 375, "height": 700}
# Each run shows a curve, and then waits for as long as a file named after it is there.
WAITING = """\
import os, time, params
for step in range(3):
    print(f"progress: {{step / 4}} loss: {{params.A + 4 - step}}")
print("<i>spoken</i>")
while os.path.exists({folder!r} + f"/hold-{{params.A}}") or os.path.exists({folder!r} + "/hold-" + os.environ["AUTORESEARCH_SEED"]):
    time.sleep(0.05)
"""  # noqa: E501
in_a_browser = pytest.mark.skipif(not shutil.which("chromium"), reason="needs `chromium` on PATH")


@pytest.fixture
def held(toy):
    toy.write("score.py", WAITING.format(folder=str(toy.base)) + toy.read("score.py"))
    toy.commit()
    return toy


@pytest.fixture
def address(toy):
    with subprocess.Popen([*CLI, "status", "--web"], cwd=toy.root, env=toy.env, stdout=subprocess.PIPE) as server:
        yield server.stdout.readline().decode().strip()
        server.kill()


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=PHONE)
        page.set_default_timeout(120_000)
        trouble = []
        for kind in ("dialog", "pageerror", "console"):
            page.on(kind, lambda event: trouble.append(event))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or trouble.append(request))
        yield page
        assert trouble == []


def get(address, path="", method="GET", **headers):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc)
    connection.request(method, url.path + path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def status(space):
    return json.loads(space.cli("status", "--json").stdout)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


@in_a_browser
def test_the_page_follows_a_night_through_a_kill(held, address, page):
    (held.base / "hold-3.0").touch()
    page.goto(address)
    page.get_by_text("No session yet").wait_for()
    page.evaluate("window.neverReloaded = true")
    night = ["run", *held.agent(f"put('A', 4.0); print({HOSTILE!r})", "A=3.0"), "--max-experiments", 2]
    runner = held.start(*night)
    page.locator(".card", has_text="Running #2").locator(".curve").wait_for()
    page.click("#e1 summary")
    assert page.inner_text("#e1 .added").strip() == "+A = 4.0"
    assert page.inner_text("#e1 summary") == HOSTILE
    assert "<i>spoken</i>" in page.inner_text("#e1 .output")
    assert fits(page)

    runner.kill()
    page.get_by_text("has lost its runner").wait_for()
    (held.base / "hold-3.0").unlink()
    held.cli(*night)
    page.get_by_text("loss is better by 2").wait_for()
    assert page.locator("#experiments tbody tr").count() == page.locator("#chart circle").count() == 3
    assert page.locator("#e1 .diff").is_visible()
    assert page.locator("#tree > div").count() == 3

    held.run("A=9.0", flags=["--tag", "second"])
    page.get_by_text("Session second has ended").wait_for()
    page.locator("#e1", has_text="A=9.0").wait_for()
    assert page.locator("#experiments tbody tr").count() == 2
    assert page.evaluate("window.neverReloaded")


@in_a_browser
def test_five_thousand_experiments(toy, address, page):
    toy.run("A=6.0")
    journal = Journal(toy.session_folder())
    journal.path.write_text("".join(event.model_dump_json() + "\n" for event in repeated(list(journal.events()), 5000)))
    page.goto(address)
    page.fill("#filter", "idea 4321")
    page.get_by_text("1 of 5001").wait_for()
    page.click("#e4321 summary")
    assert page.inner_text("#e4321 .added").strip() == "+A = 6.0"
    assert fits(page)


def repeated(journal, count):
    """A session's one experiment, so many times."""
    kinds = [type(event) for event in journal]
    yield from journal[: kinds.index(events.Judged) + 1]
    began, ended, opened, run, judged = (
        next(event for event in reversed(journal) if isinstance(event, kind))
        for kind in (events.TurnBegan, events.TurnEnded, events.Opened, events.RunEnded, events.Judged)
    )
    for number in range(1, count + 1):
        proposal = ended.proposal.model_copy(update={"turn": number, "description": f"idea {number}"})
        score = 10 + number % 97 / 50
        yield began.model_copy(update={"turn": number})
        yield ended.model_copy(update={"turn": number, "proposal": proposal})
        yield opened.model_copy(update={"turn": number, "number": number})
        yield run.model_copy(update={"run": run.run.model_copy(update={"experiment": number, "score": score})})
        yield judged.model_copy(
            update={"number": number, "verdict": judged.verdict.model_copy(update={"score": score})}
        )


def test_only_the_whole_address_on_loopback_reads_and_nothing_writes(address):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{22}/", address)
    assert get(address)[0] == get(address, Host="localhost:9")[0] == 200
    assert get(address, Host="example.test")[0] == get(address, Host="127.0.0.1.example.test")[0] == 403
    assert get(address[:-2] + "/")[0] == get(address.rsplit("/", 2)[0] + "/news")[0] == 403
    assert get(address, "../../program.md")[0] == get(address, "experiment?number=x")[0] == 404
    assert get(address, method="POST")[0] == 501


def test_the_closing_check_and_withheld_output_are_sealed_until_the_end(held, address):
    holdout = "echo canary; echo progress: 0.9 loss: 777; $AUTORESEARCH_PYTHON score.py; echo loss: 777"
    held.configure(holdout=holdout, feedback="numbers")
    (held.base / "hold-1003").touch()
    runner = held.start("run", *held.agent("A=4.0"), "--max-experiments", 1)
    wait_until(lambda: any(event["request"]["seed"] == 1003 for event in held.events("run_began")))

    def served():
        parts = [get(address, path)[1] for path in ("experiment?number=0", "experiment?number=1")]
        return json.loads(get(address, "news")[1])["now"] + "".join(parts)

    during = status(held)
    assert (during["state"], during["best"], during["checked"]) == ("running", 9, None)
    assert [(run["purpose"], run["curve"]) for run in during["running"]] == [("check", [])]
    assert not re.search(r"canary|777\.|spoken", served())
    (held.base / "hold-1003").unlink()
    runner.wait()
    assert (status(held)["state"], status(held)["checked"]["pairs"]) == ("ended", 3)
    assert "777." in served()
    assert "spoken" in served()

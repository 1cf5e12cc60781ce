"""The page in real browsers, and long sessions for it to show."""

import functools
import json
import shutil
import subprocess
from contextlib import contextmanager

from spaces import CLI, wait_until

from autoresearch.history import events
from autoresearch.record.journal import Journal

PHONE = {"width": 375, "height": 667}
DESKTOP = {"width": 1360, "height": 900}
CHROMIUM = shutil.which("chromium")
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")


@contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def firefox(profile):
    """Start a stock Firefox, which Playwright cannot drive. Give a function that opens a page over WebDriver BiDi."""
    from websockets.sync.client import connect

    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, env={"HOME": str(profile)}, stderr=subprocess.DEVNULL) as process:
        try:
            port_file = profile / "WebDriverBiDiServer.json"
            wait_until(lambda: port_file.exists() and port_file.read_text().strip().endswith("}"))
            with connect(f"ws://127.0.0.1:{json.loads(port_file.read_text())['ws_port']}/session") as socket:
                _call(socket, "session.new", capabilities={})
                yield functools.partial(FirefoxPage, socket)
        finally:
            process.terminate()


def _call(socket, method, **params):
    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
    answer = json.loads(socket.recv(timeout=120))
    assert answer["type"] == "success", answer
    return answer["result"]


class FirefoxPage:
    """A page that can evaluate an expression, as one of Playwright's can."""

    def __init__(self, socket, address, viewport):
        self._call = functools.partial(_call, socket)
        self._context = self._call("browsingContext.create", type="window")["context"]
        self._call("browsingContext.setViewport", context=self._context, viewport=viewport)
        self._call("browsingContext.navigate", context=self._context, url=address, wait="complete")

    def evaluate(self, expression):
        as_json = f"JSON.stringify(({expression}) ?? null)"
        done = self._call("script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=False)
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])


@contextmanager
def served(space, *flags):
    """Run `status --web`, and give its address."""
    command = [*CLI, "status", "--web", *map(str, flags)]
    with subprocess.Popen(command, cwd=space.root, env=space.env, stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()


class LongSession:
    """Turns a real session of one discard into an open one that repeats it, under new numbers and scores."""

    def __init__(self, space, keep_every=None):
        self.journal = Journal(space.session_folder())
        self.count = 0
        self._keep_every = keep_every
        self._best = 0
        self._best_score = 10.0
        real = list(self.journal.events())
        kinds = (events.TurnBegan, events.TurnEnded, events.Opened, events.RunEnded, events.Judged)
        self._models = [next(event for event in reversed(real) if isinstance(event, kind)) for kind in kinds]
        self.journal.path.write_text("")
        self._write(real[: [type(event) for event in real].index(events.Judged) + 1])

    def add(self, count):
        numbers = range(self.count + 1, self.count + count + 1)
        self._write(event for number in numbers for event in self._experiment(number))
        self.count += count

    def _experiment(self, number):
        began, ended, opened, run, judged = self._models
        is_kept = self._keep_every and number % self._keep_every == 0
        gain = 0.01 if is_kept else -(1 + number * 37 % 97) / 100
        score = round(self._best_score - gain, 6)
        proposal = ended.proposal.model_copy(update={"turn": number, "description": f"idea {number}"})
        verdict = {"score": score, "gain": gain, "status": "keep" if is_kept else "discard"}
        yield began.model_copy(update={"turn": number})
        yield ended.model_copy(update={"turn": number, "proposal": proposal})
        yield opened.model_copy(update={"turn": number, "number": number, "parent": self._best})
        yield run.model_copy(update={"run": run.run.model_copy(update={"experiment": number, "score": score})})
        yield judged.model_copy(update={"number": number, "verdict": judged.verdict.model_copy(update=verdict)})
        if is_kept:
            self._best, self._best_score = number, score

    def _write(self, journal):
        with self.journal.path.open("a") as file:
            file.writelines(event.model_dump_json() + "\n" for event in journal)

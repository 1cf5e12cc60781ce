"""Notices, through a command and through a webhook on loopback."""

import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from spaces import wait_until

from autoresearch.commands.notify import sender
from autoresearch.commands.notify.notifier import STALL_SECONDS, Notices
from autoresearch.history import events
from autoresearch.history.fold import History
from autoresearch.history.values import Run, Task

HOSTILE = '$(touch hacked) `touch hacked` <b>é</b> "a" \\n %s'


@pytest.fixture
def webhook():
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/hook?sig=a%2Fb&user=me"
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/hook?sig=a%2Fb&user=me", received
        server.shutdown()


@pytest.fixture
def told(toy):
    toy.configure(notify="cat >> notices")
    toy.write("notices", "")
    return toy


def test_the_first_keep_and_the_end_arrive_as_text_though_others_fail(told, webhook):
    address, received = webhook
    told.env["HOOK"] = f"http://{address}"
    told.configure(notify=["exit 3", "nonsense://token", "cat >> notices", "$HOOK"])
    done = told.run(f"put('A', 4.0); print({HOSTILE!r})", "A=3.0")
    first, last = received
    assert told.read("notices") == f"{first}\n{last}\n"
    assert first.startswith("my project, session ")
    assert f"the first keep, which is not checked yet.\n#1 {HOSTILE}\nloss 9.0" in first
    assert "has ended: reached the limit of 2 experiments.\nThe gain repeats exactly" in last
    assert "loss is better by 2 in" in last
    assert not list(told.base.rglob("hacked"))
    assert "`exit 3` failed: exit status 3" in done.stdout
    assert "nonsense://… failed: Apprise knows no such URL" in done.stdout


@pytest.mark.parametrize(
    ("cause", "words"), [(signal.SIGKILL, "the runner has died"), (signal.SIGHUP, "Paused by SIGHUP")]
)
def test_a_death_is_told(told, cause, words):
    runner = told.start("run", *told.agent("SLEEP=60"))
    told.wait_for_run(1)
    runner.send_signal(cause)
    wait_until(lambda: words in told.read("notices"))


def test_a_long_usage_limit_is_told_once_and_ctrl_c_is_not(told):
    runner = told.start("run", *told.agent("sys.exit('Error 429: usage limit reached. Try again in 3 hours')"))
    wait_until(lambda: "It is asked again at" in told.read("notices"))
    runner.send_signal(signal.SIGINT)
    runner.wait()
    assert told.read("notices").count("my project") == 1


def test_the_alarm_moves_on_with_the_work_and_allows_for_long_runs():
    history = History(events.Began(tag="t", task=Task(edit=["a"], run="", metric="m", direction="minimize"), commit=""))
    notices = Notices(history, "here", agents=1)
    assert "alarm_at" not in notices.order_for(events.Launched(fingerprint=""))
    for seconds, patience in ((1, STALL_SECONDS), (1999, 12_000)):
        event = events.RunEnded(at=50, run=Run(experiment=0, seed=seconds, score=1, seconds=seconds))
        history.apply(event)
        assert notices.order_for(event)["alarm_at"] == 50 + patience


def test_a_notifier_that_hangs_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "PATIENCE", 0.2)
    assert sender.deliver("sleep 600 | cat", "text", tmp_path) == "`sleep 600 | cat` was ended after 0.2 s"


def test_doctor_sends_a_test(told):
    assert "a test was sent" in told.cli("doctor", "--quick", "--agent", "tuner").stdout
    assert "this is a test" in told.read("notices")

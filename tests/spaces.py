"""Workspaces for tests: real git, the real CLI, and nothing of the machine's own settings or keys."""

import json
import os
import pty
import random
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import zygote

PROJECT = Path(__file__).resolve().parents[1]
CLI = [sys.executable, "-m", "autoresearch"]

SCORER = """\
import os, random, time
import params
seed = os.environ["AUTORESEARCH_SEED"]
time.sleep(params.SLEEP)
luck = random.Random(seed + open("params.py").read()).gauss(0, params.NOISE)
print(f"loss: {params.A + params.B + luck}")
"""
PARAMS = "A = 5.0\nB = 5.0\nNOISE = 0\nSLEEP = 0\n"

# Each step of the plan is one turn: NAME=value sets a constant, and anything else runs as Python.
SCRIPTED_AGENT = """\
import json, os, re, sys, time
from pathlib import Path
prompt, turn = sys.stdin.read(), int(os.environ["AUTORESEARCH_TURN"])
plan = json.loads(Path(__file__).with_suffix(".json").read_text())
def put(name, value, file="params.py"):
    text = Path(file).read_text()
    Path(file).write_text(re.sub(rf"(?m)^{name} = .*", f"{name} = {value}", text))
role = os.environ.get("AUTORESEARCH_ROLE")
step = plan[min(turn, len(plan)) - 1]
if re.fullmatch(r"[A-Z]+=.*", step):
    put(*step.split("=", 1))
    print("set", step)
else:
    exec(step)
"""

TINY = "CPU = replace(CPU, context=32, vocab_size=512, val_tokens=8192, width=64, batch_tokens=512)\nTRIAL ="
WORDS = {
    "the cat sees a small bird near the old river and sings",
    "der Hund läuft über die große Straße zum Fluß",
    "el niño pequeño comió piña en la montaña",
    "кошка видит маленькую птицу около старой реки",
    "小猫 看见 河边 的 一只 鸟 然后 唱歌 🐦",
}


class Space:
    """A workspace. With `starts_warm`, `start` skips the imports, which a benchmark must not."""

    def __init__(self, base, starts_warm=False):
        self.base = base
        self.starts_warm = starts_warm
        self.root = base / "my project"  # every test has a space in its path
        self.home = base / "home"
        self.runners = []
        tools = base / "tools"
        for folder in (self.root, self.home, tools):
            folder.mkdir(parents=True, exist_ok=True)
        # Only these are on PATH, so that no test can reach an agent that the machine happens to have.
        for name in ("git", "sh", "cat", "sleep", "env", "touch", "setsid"):
            if (found := shutil.which(name)) and not (tools / name).exists():
                (tools / name).symlink_to(found)
        self.env = {
            "PATH": str(tools),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "AUTORESEARCH_CACHE": str(base / "cache"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "OMP_NUM_THREADS": "1",
        }

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text, old
        self.write(name, text.replace(old, new, 1))

    def configure(self, **keys):
        """Set keys of the front matter. None removes one."""
        _, front, prose = self.read("program.md").split("---\n", 2)
        keys = {key.rstrip("_"): value for key, value in keys.items()}
        lines = [line for line in front.splitlines() if line.partition(":")[0] not in keys]
        lines += [f"{key}: {json.dumps(value)}" for key, value in keys.items() if value is not None]
        self.write("program.md", "---\n" + "\n".join(lines) + "\n---\n" + prose)

    def call(self, *command, status=0, timeout=200):
        done = subprocess.run(
            command,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        return _checked(done, status)

    def git(self, *arguments):
        return self.call("git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments).stdout.rstrip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")

    def cli(self, *arguments, status=0, timeout=200):
        if zygote.can_serve(self.env):
            done = _checked(zygote.run([*map(str, arguments)], self.root, self.env, timeout), status)
        else:
            done = self.call(*CLI, *map(str, arguments), status=status, timeout=timeout)
        assert not re.search(r'File ".*/autoresearch/(?!harness)\w+/\w+\.py"', done.text), done.text
        return done

    def agent(self, *plan):
        script = self.base / "agent.py"
        script.write_text(SCRIPTED_AGENT)
        script.with_suffix(".json").write_text(json.dumps(plan))
        return ["--agent-command", shlex.join([sys.executable, "-S", str(script)])]

    def run(self, *plan, flags=(), experiments=None, **options):
        limit = len(plan) if experiments is None else experiments
        return self.cli("run", *self.agent(*plan), "--max-experiments", limit, *flags, **options)

    def start(self, *arguments):
        log = self.base / "runner.log"
        log.write_text("")
        words = [*map(str, arguments)]
        if self.starts_warm and zygote.can_serve(self.env):
            runner = zygote.Command(words, self.root, self.env, log, log)
        else:
            with log.open("a") as file:
                streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
                runner = subprocess.Popen([*CLI, *words], cwd=self.root, env=self.env, **streams)
        self.runners.append(runner)
        return runner

    @property
    def runner_output(self):
        return (self.base / "runner.log").read_text()

    def end_runners(self):
        for runner in self.runners:
            runner.kill()
            runner.wait()

    def workers(self):
        """Living processes that work in this space's copies."""
        found = psutil.process_iter(["cwd", "status"])
        return [
            p
            for p in found
            if (p.info["cwd"] or "").startswith(str(self.base / "cache")) and p.info["status"] != "zombie"
        ]

    def rows(self):
        _, *lines = self.read("results.tsv").splitlines()
        assert all(line.count("\t") == 4 for line in lines)
        return [
            dict(zip(["commit", "score", "memory", "status", "description"], line.split("\t"), strict=True))
            for line in lines
        ]

    def column(self, name):
        return [row[name] for row in self.rows()]

    def session_folder(self):
        return max(self.root.glob(".autoresearch/sessions/*/journal.jsonl"), key=lambda p: p.stat().st_mtime_ns).parent

    def events(self, kind=None):
        if not list(self.root.glob(".autoresearch/sessions/*/journal.jsonl")):
            return []
        lines = (self.session_folder() / "journal.jsonl").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if kind in (None, event["type"])]

    def runs(self, purpose="search"):
        runs = [event["run"] for event in self.events("run_ended")]
        return [(run["experiment"], run["seed"]) for run in runs if run["purpose"] == purpose]

    def reasons(self):
        return [event["verdict"]["reason"] for event in self.events("judged")]

    def failures(self):
        return [event["failure"] for event in self.events("turn_ended") if "failure" in event]

    def prompt(self, turn):
        return (self.session_folder() / "turns" / f"{turn:04d}" / "prompt.md").read_text()

    def report(self, *arguments):
        return json.loads(self.cli("report", "--json", *arguments).stdout)

    def wait_for_run(self, experiment):
        wait_until(lambda: any(e["request"]["experiment"] == experiment for e in self.events("run_began")))

    def with_tiny_gpt(self, corpus):
        """The shipped workspace, at a size that trains in a second."""
        for name in ("train.py", "prepare.py", "program.md", "results.tsv", ".gitignore"):
            shutil.copy(PROJECT / name, self.root)
        self.write("results.tsv", self.read("results.tsv").splitlines(keepends=True)[0])
        self.edit("prepare.py", "TRIAL =", TINY)
        self.configure(try_first=None)
        self.env |= {
            "AUTORESEARCH_DEVICE": "cpu",
            "AUTORESEARCH_CORPUS": str(corpus),
            "AUTORESEARCH_TRAIN_TOKENS": "20000",
        }
        self.commit()
        return self

    def prepare(self, *arguments, **options):
        return self.call(sys.executable, "prepare.py", *map(str, arguments), **options)


def _checked(done, status):
    done.text = done.stdout + done.stderr
    assert status is None or done.returncode == status, done.text
    return done


def toy_space(space):
    """loss = A + B, from an editable params.py. One thing happens at a time, so that a plan runs in its order."""
    space.write("params.py", PARAMS)
    space.write("score.py", SCORER)
    space.write("program.md", "---\n---\nMake the loss small.\n")
    space.write(".gitignore", "__pycache__/\n")
    task = {"edit": ["params.py"], "run": "$AUTORESEARCH_PYTHON -S score.py", "metric": "loss", "direction": "minimize"}
    space.configure(**task, rigor="fast", overlap=False)
    space.commit()
    return space


def make_corpus(folder):
    """Short documents in five languages. Words mostly follow in order, so there is something to learn."""
    chance = random.Random(0)
    for number in range(1500):
        words, position, text = chance.choice(sorted(WORDS)).split(), 0, []
        for _ in range(chance.randint(20, 60)):
            position += 1 if chance.random() < 0.7 else chance.randrange(9)
            text.append(
                words[position % len(words)] + (chr(0x4E00 + chance.randrange(3000)) if chance.random() < 0.05 else "")
            )
        (folder / f"{number:04d}.txt").write_text(" ".join(text) + ".")
    return folder


def metrics(done):
    return {name: float(value) for name, value in re.findall(r"(?m)^(\w+): +(\S+)$", done.stdout)}


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def install(space, name, script):
    path = space.base / "tools" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def in_a_terminal(space, *arguments, typed):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    try:
        return subprocess.run(
            [*CLI, *arguments], cwd=space.root, env=space.env, stdin=theirs, capture_output=True, text=True, timeout=120
        )
    finally:
        os.close(ours)
        os.close(theirs)

"""OpenEvolve's circle packing, searched by autoresearch or by OpenEvolve with the same number of calls to one model.

Both ask a loopback endpoint, which counts the calls and hands each to COMMAND: the prompt on stdin, the reply on
stdout. Neither has tools. The task's evaluator forgives overlaps of 1e-6, so the programs are then run again, best
first, until one gives a packing that holds in rational arithmetic.
"""

import argparse
import json
import runpy
import shutil
import subprocess
from pathlib import Path

import yaml
from kit import PROJECT, Mock, Request, Space

PROGRAM = "initial_program.py"
HOUR = 3600
REMARK = "\nnumpy and scipy are installed. The program must end within {} s on one core.\n"  # neither tool says so
PRINT_CIRCLES = """\
import json, runpy, sys
centers, radii, _ = runpy.run_path(sys.argv[1])["run_packing"]()
print("\\n" + json.dumps([[float(x), float(y), float(r)] for (x, y), r in zip(centers, radii, strict=True)]))
"""
EXACT = runpy.run_path(str(PROJECT / "examples/circles/validate.py"))

Scored = list[tuple[float, str]]  # each program, with the evaluator's sum of its radii


class Model:
    """Answers so many calls, and after that with nothing."""

    def __init__(self, command: str, most: int, folder: Path) -> None:
        self.command = command
        self.most = most
        self.folder = folder
        self.calls = 0

    def __call__(self, request: Request) -> str:
        if self.calls == self.most:
            return ""
        self.calls += 1
        prompt = "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in request.body["messages"])
        reply = subprocess.run(self.command, shell=True, input=prompt, stdout=subprocess.PIPE, text=True, check=True)
        (self.folder / f"call-{self.calls}.txt").write_text(f"{prompt}\n\n[assistant]\n{reply.stdout}")
        return reply.stdout


def autoresearch(space: Space, url: str, calls: int) -> Scored:
    space.cli("init", "--quick")
    agent = {"name": "api", "model": "model", "base_url": url, "timeout": "1h"}
    space.configure(agent=agent, tools=[], overlap=False, rigor="fast")
    done = space.cli("run", status=None, timeout=(calls + 1) * HOUR)  # it ends when the model has no more edits
    (space.base / "runner.log").write_text(done.text)
    commits = [row["commit"] for row in space.rows()]
    runs = [event["run"] for event in space.events("run_ended") if event["run"]["purpose"] == "search"]
    radii = {run["experiment"]: run.get("metrics", {}).get("sum_radii", 0) for run in runs}
    return [(total, space.git("show", f"{commits[number]}:{PROGRAM}")) for number, total in radii.items()]


def openevolve(space: Space, url: str, calls: int) -> Scored:
    config = yaml.safe_load(space.read("config.yaml"))
    config["llm"] = {"models": [{"name": "model"}], "api_base": url, "api_key": "none", "timeout": HOUR, "retries": 0}
    # As shipped, four islands each begin from the initial program at once, which would spend nearly all of a few calls.
    config["database"]["num_islands"] = 1
    config["evaluator"]["parallel_evaluations"] = 1
    config |= {"checkpoint_interval": 1, "max_code_length": 100_000}  # autoresearch refuses no program for its length
    space.write("config.yaml", yaml.safe_dump(config))
    flags = ["--config", "config.yaml", "--iterations", str(calls), "--output", "output"]
    space.call("python3", "-m", "openevolve.cli", PROGRAM, "evaluator.py", *flags, timeout=(calls + 1) * HOUR)
    saved = [json.loads(path.read_text()) for path in space.root.glob("output/checkpoints/*/programs/*.json")]
    return list({(program["metrics"].get("sum_radii", 0), program["code"]) for program in saved})


def exact_sum(space: Space, code: str) -> float | str:
    """Or why the packing does not count."""
    path = space.base / "candidate.py"
    path.write_text(code)
    done = space.call("python3", "-c", PRINT_CIRCLES, str(path), status=None, timeout=HOUR)
    if done.returncode:
        return f"it ended with status {done.returncode}"
    try:
        return float(EXACT["sum_of_radii"](done.stdout.splitlines()[-1]))
    except (ValueError, OverflowError) as error:
        return str(error)


SEARCHES = {"autoresearch": autoresearch, "openevolve": openevolve}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tool", choices=SEARCHES)
parser.add_argument("example", type=Path, help="examples/circle_packing, in a checkout of OpenEvolve")
parser.add_argument("venv", type=Path, help="with openevolve and scipy. The programs of both tools run in it")
parser.add_argument("folder", type=Path, help="a new one, in which the calls and the programs stay")
parser.add_argument("command")
parser.add_argument("--calls", type=int, default=5)
options = parser.parse_args()

space = Space(options.folder.resolve())
space.env["PATH"] += f":{options.venv.resolve() / 'bin'}"
for name in (PROGRAM, "evaluator.py"):
    shutil.copy(options.example / name, space.root)
config = yaml.safe_load((options.example / "config_phase_1.yaml").read_text())
config["prompt"]["system_message"] += REMARK.format(config["evaluator"]["timeout"])
space.write("config.yaml", yaml.safe_dump(config))
model = Model(options.command, options.calls, space.base)
with Mock() as endpoint:
    endpoint.script = model
    scored = sorted(SEARCHES[options.tool](space, f"{endpoint.url}/v1", options.calls), reverse=True)

figures = {"tool": options.tool, "calls": model.calls, "by_the_evaluator": [total for total, _ in scored]}
figures |= {"best_known": EXACT["BEST_KNOWN"], "exact": None, "refused": []}
for total, code in scored:
    result = exact_sum(space, code)
    if isinstance(result, float):
        figures["exact"] = result
        break
    figures["refused"].append((total, result))
print(json.dumps(figures))

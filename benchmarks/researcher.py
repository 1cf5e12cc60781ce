"""One night of a real language model, with its tools or without, on the small GPT or on the speed of `sqlparse`.

The model answers through COMMAND, as for --agent-command. `sqlparse` comes from PyPI, so that task needs the network.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from kit import PROJECT, Space

PACKAGE = "sqlparse==0.5.0"
BENCH = """\
import hashlib, pathlib, time
import sqlparse
names = ["huge_select", "function_psql", "function_psql2", "begintag", "dashcomment", "casewhen_procedure"]
texts = [pathlib.Path(f"tests/files/{name}.sql").read_text() for name in names]
began = time.process_time()
results = [sqlparse.format(text, reindent=True, keyword_case="upper") for text in texts]
results += [str([token.ttype for token in statement.flatten()]) for text in texts for statement in sqlparse.parse(text)]
print("cpu_ms:", 1000 * (time.process_time() - began))
print("digest:", "x" + hashlib.sha256("".join(results).encode()).hexdigest()[:12])
"""
GOAL = """\
# Goal

Make sqlparse parse and format SQL faster. bench.py measures that.

# Rules

Its output and its public behaviour stay the same. Cache no results between calls, and fit nothing to bench.py's files.
"""


def small_gpt(space: Space) -> None:
    for name in ("train.py", "prepare.py", "program.md", ".gitignore"):
        shutil.copy(PROJECT / name, space.root)
    space.env |= {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": "40000"}
    remark = "Here the budget is 40,000 tokens on one CPU core, and not a time. A run must end within 90 s."
    space.edit("program.md", "# Rules", f"{remark}\n\n# Rules")
    space.configure(timeout="90s", try_first=None, strategy=None, artifacts=None, rigor="fast")


def package(space: Space) -> None:
    download = ["download", "-q", "--no-deps", "--no-binary", "sqlparse", PACKAGE]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=space.base, check=True)
    with tarfile.open(next(space.base.glob("sqlparse-*.tar.gz"))) as archive:
        archive.extractall(space.base / "source", filter="data")
    shutil.copytree(next((space.base / "source").iterdir()), space.root, dirs_exist_ok=True)
    space.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    space.write("bench.py", BENCH)
    space.write("program.md", f"---\n---\n{GOAL}")
    digest = space.call(sys.executable, "bench.py").stdout.split()[-1]
    run = "$AUTORESEARCH_PYTHON bench.py"
    space.configure(edit="sqlparse", run=run, metric="cpu_ms", direction="minimize", require={"digest": digest})
    space.configure(check="$AUTORESEARCH_PYTHON -m pytest -q -x tests --deselect tests/test_cli.py")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("task", choices=["gpt", "package"])
parser.add_argument("folder", type=Path, help="a new one, in which the night's transcripts stay")
parser.add_argument("command")
parser.add_argument("--without-tools", action="store_true")
parser.add_argument("--experiments", type=int, default=6)
parser.add_argument("--writable", nargs="*", default=[], help="for the command")
options = parser.parse_args()

space = Space(options.folder.resolve())
space.env["PATH"] += ":/usr/bin:/bin"
{"gpt": small_gpt, "package": package}[options.task](space)
agent = {"command": options.command, "writable": options.writable, "timeout": "1h"}
space.configure(agent=agent, overlap=False, tools=[] if options.without_tools else None)
space.commit()
space.cli("run", "--max-experiments", options.experiments, timeout=4 * 3600)
report = space.report()
figures = {name: report[name] for name in ("baseline", "best", "checked", "kept", "crashed")}
figures |= {name: report["session"][name] for name in ("turns", "tokens", "tool_calls")}
figures["refused"] = sum("refused by" in reason for reason in space.reasons())
checks = [event["run"] for event in space.events("run_ended") if event["run"]["purpose"] == "check"]
figures["check"] = [(run["experiment"], run["score"]) for run in checks]
print(json.dumps(figures))

"""Our defaults against the same language model working freely from a prompt like upstream's.

`ours` makes one night, in which the model answers through COMMAND, as for --agent-command. `plain` prepares a
workspace and prints the prompt, which you give to the model in a coding agent. `score` measures what nights left.

The tasks are the small GPT with the stack of ideas/ applied, and a clone of anthropics/original_performance_takehome.
Its authors ask that no solution be published.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import statistics
import sys
from pathlib import Path

from kit import PROJECT, STACK, Space, apply, metrics

from autoresearch.cli.view import watching
from autoresearch.commands.run import Match, run_session
from autoresearch.record.workspace import Workspace

RUNS = 20
TOKENS = 60_000
VALIDATION_TOKENS = 16_384
CPU_SECONDS = 30  # a budget in tokens makes size free, and a limit on the clock would depend on the machine's load
LIMIT = f"A run has a budget of {TOKENS:,} tokens, and is killed after {CPU_SECONDS} s of processor time on one core."
RULES = f"{LIMIT} Train only through the runner and `trial`: never train a model or a proxy in the shell."
FRESH_SEEDS = range(3001, 3005)
PUZZLE_SCORER = """\
import sys
sys.path.insert(0, "tests")
from submission_tests import do_kernel_test
do_kernel_test(10, 16, 256)
"""
PUZZLE = """\
# Goal

Make the kernel that perf_takehome.py builds take the fewest cycles on the simulated machine in problem.py.

# Rules

The result must be right for any input of this size. Leave the simulator and the tests as they are.
"""
PLAIN = """\
You are an autonomous researcher. Work in the git repository {root}, and read its files first.

{goal}

First run the code as it is, for the baseline. Then repeat these steps, and never stop to ask anything:

1. Change {file} to try one idea, and commit.
2. Run `sh ../run.sh > ../run.log 2>&1`, and read the score from that log. If it crashed, mend it or move on.
3. Append the commit, the score, keep, discard or crash, and a description to results.tsv, which you do not commit.
4. If the score improved, stay on this commit. Otherwise `git reset` back to where you were.

You have {runs} runs after the baseline's, and run.sh counts them. Use them all. If you run out of ideas, think
harder: read the code again, combine near misses, or try something radical. Leave the best version committed.
"""
PLAIN_GPT = f"""\
Get the lowest val_bpb from train.py, in which everything is yours: architecture, optimiser, sizes and schedule. Do not
change prepare.py, add a package or read the data. {LIMIT}
All else being equal, simpler is better. Train only through run.sh. `sh ../run.sh check` is a test of
a few seconds, and `sh ../run.sh trial` the first tenth of a run; neither counts."""
COUNTED_RUN = """\
case "$1" in check|trial) ;; *)
    echo run >> {base}/runs
    [ "$(wc -l < {base}/runs)" -le {most} ] || {{ echo "No run is left."; exit 1; }}
esac
cd {root} && ulimit -S -t {seconds} && exec env -i {variables} {command}
"""


def open_space(folder: Path) -> Space:
    space = Space(folder.resolve())
    space.env["PATH"] += ":/usr/bin:/bin"
    space.env |= {"AUTORESEARCH_DEVICE": "cpu", "AUTORESEARCH_TRAIN_TOKENS": str(TOKENS)}
    return space


def lay_out(space: Space, puzzle: Path | None) -> None:
    if puzzle:
        shutil.copytree(puzzle, space.root, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        space.write("score.py", PUZZLE_SCORER)
        return
    for name in ("train.py", "prepare.py", ".gitignore"):
        shutil.copy(PROJECT / name, space.root)
    space.edit("prepare.py", "val_tokens=65_536", f"val_tokens={VALIDATION_TOKENS}")
    apply(space, STACK)


def ours(space: Space, is_puzzle: bool, command: str, writable: list[str]) -> None:
    """A repeat counts as a run on the GPT. On the puzzle, where either side can score for free, it does not."""
    if is_puzzle:
        space.write("program.md", f"---\n---\n{PUZZLE}")
        run = "$AUTORESEARCH_PYTHON score.py"
        space.configure(edit="perf_takehome.py", run=run, metric="CYCLES", direction="minimize", timeout="3m")
    else:
        space.write("program.md", (PROJECT / "program.md").read_text().replace("# Rules\n", f"# Rules\n\n{RULES}\n"))
        shutil.copytree(PROJECT / "ideas", space.root / "ideas", ignore=shutil.ignore_patterns("*.patch"))
        # The other side saves no model either, which would count against the limit.
        space.configure(run=f"ulimit -S -t {CPU_SECONDS} && $AUTORESEARCH_PYTHON prepare.py run --save-below 0")
    space.configure(agent={"command": command, "writable": writable, "timeout": "1h"}, max_experiments=RUNS)
    space.commit()
    os.environ.clear()
    os.environ.update(space.env)
    workspace = Workspace(space.root)
    with workspace.lock(), watching() as view:
        asyncio.run(run_session(workspace, {}, None, False, view, Match(runs=None if is_puzzle else RUNS + 1)))


def plain(space: Space, is_puzzle: bool) -> None:
    space.commit()
    if not is_puzzle:
        space.prepare(timeout=600)
    script = COUNTED_RUN.format(
        base=shlex.quote(str(space.base)),
        root=shlex.quote(str(space.root)),
        most=RUNS + 1,
        seconds=180 if is_puzzle else CPU_SECONDS,
        variables=shlex.join(f"{name}={value}" for name, value in space.env.items()),
        command=shlex.quote(sys.executable) + (" score.py" if is_puzzle else ' prepare.py "${1:-run}" --seed 1'),
    )
    (space.base / "run.sh").write_text(script)
    goal, file = (PUZZLE, "perf_takehome.py") if is_puzzle else (PLAIN_GPT, "train.py")
    print(PLAIN.format(root=space.root, goal=goal.strip(), file=file, runs=RUNS))


def score(folders: list[Path]) -> None:
    """With the first night's frozen files, so that no night can have changed the measure."""
    spaces = [open_space(folder) for folder in folders]
    first = spaces[0]
    is_puzzle = (first.root / "score.py").exists()
    file = "perf_takehome.py" if is_puzzle else "train.py"
    start = first.git("rev-list", "--max-parents=0", "HEAD")
    finals = {space.base.name: space.git("show", f"HEAD:{file}") for space in spaces}
    codes = {"the start": first.git("show", f"{start}:{file}")} | finals
    bench = open_space(first.base.with_name(f"{first.base.name}-scoring"))
    bench.env["AUTORESEARCH_CACHE"] = first.env["AUTORESEARCH_CACHE"]
    first.git("--work-tree", str(bench.root), "restore", "--source", start, ".")
    for name, code in codes.items():
        bench.write(file, code + "\n")
        if is_puzzle:  # each run draws a new input
            scores = [float(bench.call(sys.executable, "score.py").stdout.split()[-1]) for _ in FRESH_SEEDS]
        else:
            scores = [metrics(bench.prepare("run", "--seed", seed, timeout=900))["val_bpb"] for seed in FRESH_SEEDS]
        print(f"{name}: {statistics.fmean(scores):.4f}, by seed {scores}", flush=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("step", choices=["ours", "plain", "score"])
parser.add_argument("folders", type=Path, nargs="+", help="a new one for a night, and those of all nights to score")
parser.add_argument("--puzzle", type=Path, metavar="CLONE")
parser.add_argument("--command")
parser.add_argument("--writable", nargs="*", default=[], help="for the command")
options = parser.parse_args()

if options.step == "score":
    score(options.folders)
else:
    night = open_space(options.folders[0])
    lay_out(night, options.puzzle)
    if options.step == "ours":
        ours(night, bool(options.puzzle), options.command, options.writable)
    else:
        plain(night, bool(options.puzzle))

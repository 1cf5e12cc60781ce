"""The processor time of each command after 200 experiments and after 2,000, with all that it starts.

One experiment in twenty is a keep, on one of ten lines. The task and the agent are tiny shell scripts.
"""

import argparse
import resource
import shutil
import sys
import tempfile
from pathlib import Path

from kit import CLI, Space

SIZES = (200, 2000)
MOST_SECONDS = 3.0
NAMES = [f"P{number}" for number in range(10)]
SCORER = f". ./params.sh; echo loss: $(({' + '.join(NAMES)}))"
AGENT = (
    "cat > /dev/null; t=$AUTORESEARCH_TURN; v=$((t % 20 ? 9000 + t : 5000 - t)); n=P$((t / 20 % 10)); "
    'while read line; do case $line in $n=*) echo $n=$v;; *) echo $line;; esac; done < params.sh > "$TMPDIR/new"; '
    'cat "$TMPDIR/new" > params.sh; echo set $n to $v'
)


def make_session(space: Space, experiments: int) -> None:
    space.write("params.sh", "".join(f"{name}=5000\n" for name in NAMES))
    space.write("program.md", "---\n---\nMake the loss small.\n")
    task = {"edit": ["params.sh"], "run": SCORER, "metric": "loss", "direction": "minimize"}
    space.configure(**task, agent={"command": AGENT}, overlap=False, tools=[])
    space.commit()
    space.cli("run", "--max-experiments", experiments, timeout=3600)


def commands(space: Space) -> dict[str, list[str]]:
    space.git("init", "-q", "--bare", str(space.base / "remote.git"))
    remote = str(space.base / "remote.git")
    return {
        "status": ["status"],
        "report": ["report"],
        "report --json": ["report", "--json"],
        "report --html": ["report", "--html", str(space.base / "report.html")],
        "report --memory": ["report", "--memory"],
        "show": ["show", "20"],
        "export": ["export"],
        "verify": ["verify"],
        "split": ["split"],
        "sync": ["sync", remote],
        "sync again": ["sync", remote],
        "run, one more night": ["run", "--max-experiments", "1"],
    }


def processor_seconds(space: Space, arguments: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    space.call(*CLI, *arguments)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=Path, metavar="FOLDER", help="keep the sessions here, for the next time")
    options = parser.parse_args()
    seconds: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            original = (options.sessions or Path(folder)) / str(size)
            if not original.exists():
                make_session(Space(original), size)
            space = Space(Path(folder, f"copy-{size}"))
            shutil.copytree(original / space.root.name, space.root, dirs_exist_ok=True)
            for name, arguments in commands(space).items():
                seconds.setdefault(name, []).append(processor_seconds(space, arguments))
    for name, (small, large) in seconds.items():
        print(f"{name:<22}{small:6.2f} s{large:6.2f} s{large / small:6.1f} times")
    if slow := [name for name, (small, large) in seconds.items() if large > min(MOST_SECONDS, 10 * small)]:
        sys.exit(f"Too slow: {', '.join(slow)}")


if __name__ == "__main__":
    main()

"""Writes the workspace of a release's format into the folder that is named. Run it with that release installed.

It has the sessions that test_formats.py describes, with roles, tools, a notebook, a sweep, a drift and a lost run.
"""

import shutil
import sys
import tempfile
from pathlib import Path

from spaces import Space, wait_until

AGENT = """\
. ./params.sh
test -z "$AUTORESEARCH_ROLE" || { echo "Try B next."; exit; }
echo "Turn $AUTORESEARCH_TURN starts from A=$A." >> "$AUTORESEARCH_NOTEBOOK"
case $C-$AUTORESEARCH_TURN in
    450-*) B=$((100 - AUTORESEARCH_TURN));;
    *-1) A=400; autoresearch trial >/dev/null;;
    *-2) B=600;;
    *-3) A=1;;
    *-4) A=0;;
    *-6) B=450; echo true >> score.sh;;
    *-7) ;;
    *-8) B=300;;
    *) B=250; SWEEP=', "sweep": {"ranges": {"B": [200, 290]}, "experiments": 2}';;
esac
printf 'A=%s\\nB=%s\\nC=%s\\n' $A $B $C > params.sh
echo "{\\"description\\": \\"A $A, B $B\\", \\"hypothesis\\": \\"smaller is better\\"$SWEEP}"
"""
SCORER = """\
. ./params.sh
test $A != 0 || { echo "error: A is zero"; exit 1; }
test $A != 1 || { echo "error: out of memory"; exit 1; }
test -z "$SLOW" || test $B != 98 || sleep 60
echo "progress: 0.5 loss: 2000"
echo "progress: 1.0 loss: $((A + B + C))"
echo "feedback: A is $A"
echo "peak_vram_mb: 2048"
test -z "$SLOWS" || test $B != 300 || touch "$SLOWS"
test -e "$SLOWS" && LEVEL=250
echo "loss: $((A + B + C + LEVEL + AUTORESEARCH_SEED % 3))"
echo $A > model.txt
"""
PROGRAM = """\
---
edit: [params.sh]
run: sh score.sh
build: sh -n params.sh
metric: loss
direction: minimize
artifacts: [model.txt]
agent: {name: command, command: sh agent.sh}
strategy: [diversity, simplicity]
system: {roles: {supervisor: {every: 4, tools: read}}}
overlap: false
confine: false
---
Make the loss small.
"""


def hold_two_sessions(space):
    files = {"agent.sh": AGENT, "score.sh": SCORER, "program.md": PROGRAM, "params.sh": "A=500\nB=500\nC=500\n"}
    for name, text in (files | {"results.tsv": "commit\tloss\tmemory_gb\tstatus\tdescription\n"}).items():
        space.write(name, text)
    space.commit()
    space.env["SLOWS"] = str(space.base / "slows")
    space.cli("run", "--tag", "first", "--max-experiments", 9)
    space.edit("params.sh", "C=500", "C=450")
    space.cli("try", "-m", "a smaller C")
    space.cli("undo", 1)
    space.cli("verify")

    space.env["SLOW"] = "1"
    runner = space.start("run", "--new", "--tag", "second", "--max-experiments", 3)
    wait_until(lambda: space.session_folder().name == "second")
    space.wait_for_run(2)
    wait_until(lambda: space.events("landed"))
    runner.kill()
    runner.wait()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as temporary:
        space = Space(Path(temporary))
        hold_two_sessions(space)
        shutil.copytree(space.root / ".autoresearch/sessions", folder / "state/sessions")
        shutil.copy(space.root / "results.tsv", folder)
        (folder / "repository.txt").write_text(space.git("fast-export", "--all") + "\n\n")
        (folder / "report.json").write_text(space.cli("report", "--json", "--tag", "first").stdout)

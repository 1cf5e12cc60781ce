"""Scripted serial sessions under upstream's keep rule, which must give the same runs and verdicts in every release.

Run with a release's interpreter, this prints the contents of that release's verdicts.json.
"""

import json
import tempfile
from pathlib import Path

from spaces import PARAMS, Space, toy_space

KNOBS = "LR = 1.0\nBATCH = 1.0\nDEPTH = 1.0\n"
ROLES = """\
if role:
    print('REJECT: too risky' if (role, turn) == ('reviewer', 3) else f'APPROVE, says the {role}')
else:
    put('A', round(5 + (turn % 3 - 1.5) * turn / 100, 3))
"""


def gates_crashes_and_repeats(toy):
    toy.write("vet.py", "import params, sys; sys.exit(getattr(params, sys.argv[1]) < 0 and 'it is negative')")
    toy.write("score.py", toy.read("score.py") + "print('size:', 10 - params.A)\n")
    toy.configure(check="$AUTORESEARCH_PYTHON -S vet.py A", screen="$AUTORESEARCH_PYTHON -S vet.py B")
    toy.configure(require={"size": "<8"})
    toy.commit()
    gates = ["open('score.py', 'w')", "A=((", "A=-1", "B=-1"]
    repeats = ["A=6.0", "A=(6.0)  # again", "pass"]
    crashes = ["B=float('nan')", "B=float('inf')", "SLEEP=-1", "put('SLEEP', 0); put('B', 4.0)"]
    toy.run(*gates, *repeats, *crashes, "A=1.0", experiments=10)


def curriculum(toy):
    toy.write("params.py", PARAMS + KNOBS)
    toy.edit("score.py", "params.B", "params.B + params.LR + params.BATCH + params.DEPTH")
    toy.configure(strategy={"curriculum": {"categories": 1, "thresholds": [0.3, 0.1, 0.01]}})
    explore = ["LR=0.5", "BATCH=0.8", "DEPTH=1.1"]
    refine = ["BATCH=0.1", "LR=0.3", "LR=0.25", "LR=0.4", "LR=0.45"]
    toy.run(*explore, *refine, "A=1.0", "LR=0.28")


def roles_and_phases(toy):
    toy.configure(system="autokaggle")
    toy.run(ROLES, experiments=6)


def tree(toy):
    toy.configure(system={"name": "aide", "policy": {"drafts": 2}})
    toy.run("A=4.0", "B=1/0", "put('B', 4.9 - turn / 10)", experiments=6)


def tuner(toy):
    toy.write("params.py", "A = 5.0  # tune: 0..10\nB = 5  # tune: 1..9\nNOISE = 0\nSLEEP = 0\n")
    toy.cli("run", "--agent", "tuner", "--max-experiments", 8, "--tag", "night")


SESSIONS = [gates_crashes_and_repeats, curriculum, roles_and_phases, tree, tuner]


def figure(number):
    return None if number is None else round(number, 6)


def course_of(space):
    """A line for each turn, run and verdict of the search. Sentences are left out, since they may be reworded."""
    lines = []
    for event in space.events():
        if event["type"] == "turn_began":
            asked = event.get("assignment", {})
            words = [event.get("role"), *(asked.get(key) for key in ("operator", "parent", "phase"))]
        elif event["type"] == "turn_ended" and "failure" in event:
            words = [event["failure"]["kind"]]
        elif event["type"] == "run_ended" and event["run"]["purpose"] == "search":
            run = event["run"]
            words = [run["purpose"], f"#{run['experiment']}", f"seed {run['seed']}", figure(run.get("score"))]
        elif event["type"] == "judged":
            verdict = event["verdict"]
            words = [f"#{event['number']}", verdict["status"], verdict.get("gate")]
            words += [figure(verdict.get("score")), figure(verdict.get("gain"))]
            words.append("suspicious" if verdict["suspicious"] else None)
        else:
            continue
        lines.append(" ".join(str(word) for word in [event["type"], *words] if word is not None))
    return lines


if __name__ == "__main__":
    courses = {}
    for session in SESSIONS:
        with tempfile.TemporaryDirectory() as folder:
            space = toy_space(Space(Path(folder)))
            session(space)
            courses[session.__name__] = course_of(space)
    print(json.dumps(courses, indent=1))

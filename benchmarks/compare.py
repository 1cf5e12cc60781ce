"""`compare` of a program with itself may find a difference in one of ten trials at most, and must find a planted one.

Through the real CLI. The score is noisy, and the stand-in agent's edits are random, so that no two sessions are alike.
"""

import json
import sys

from kit import throwaway, toy_space

SCORE = "awk -v s=$AUTORESEARCH_SEED$A 'BEGIN { srand(s % 2147483647); print \"loss:\", '$A' / 100 + rand() / 5 }'"
AGENT = (
    "grep -q 'Be bold' && aim=300 || aim=0; echo A=$((900 - aim + $(od -An -N2 -tu2 /dev/urandom) % 200)) > params.sh"
)


def finding(rival: str) -> str:
    with throwaway() as space:
        toy_space(space)
        space.env["PATH"] += ":/usr/bin:/bin"
        space.write("params.sh", "A=1000\n")
        space.configure(edit=["params.sh"], run=f". ./params.sh; {SCORE}")
        space.write("bold.md", space.read("program.md") + "Be bold.\n")
        space.commit()
        done = space.cli(
            "compare", "program.md", rival, "--agent-command", AGENT, "--runs", 4, "--repeats", 4, "--json"
        )
        result = json.loads(done.stdout)
    print(f"{rival}: {result['finding']}; the difference is {result['arms'][1]['difference']}", flush=True)
    return str(result["finding"])


false_alarms = sum(finding("program.md") != "no clear difference" for _ in range(10))
print(f"Against itself: a difference in {false_alarms} of 10 trials")
sys.exit(false_alarms > 1 or "bold.md is better" not in finding("bold.md"))

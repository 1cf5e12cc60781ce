"""Thirty experiments of the tuner on each example that has constants. The closing check must confirm both gains."""

import sys

from kit import throwaway

confirmed = []
for name in ("circles", "tabular"):
    with throwaway() as space:
        space.cli("init", "--example", name, "--quick")
        space.cli("run", "--agent", "tuner", "--max-experiments", 30, timeout=3600)
        report = space.report()
    checked = report["checked"]
    print(f"{name}: baseline {report['baseline']}, best {report['best']}, kept {report['kept'] - 1}, checked {checked}")
    confirmed.append(bool(checked) and checked["low"] > 0)
sys.exit(0 if all(confirmed) else 1)

"""How the time of `autoresearch report` grows with the log. Ten times the rows may take twelve times as long."""

import random
import sys
import time

from kit import CLI, throwaway

FORMS = {"terminal": [], "--html": ["--html", "page.html"], "--plot": ["--plot", "plot.png"]}
IDEAS = ["halve the batch", "raise the embedding LR", "shorter windows", "less weight decay", "one more layer"]


def log(rows: int) -> str:
    chance, best, lines = random.Random(0), 1.0, ["commit\tval_bpb\tmemory_gb\tstatus\tdescription"]
    for number in range(rows):
        score = best * chance.gauss(1.0002, 0.0002)
        status = "crash" if chance.random() < 0.03 else "keep" if score < best else "discard"
        best = score if status == "keep" else best
        lines.append(
            f"{number:07x}\t{score * (status != 'crash'):.6f}\t44.0\t{status}\t{chance.choice(IDEAS)} {number}"
        )
    return "\n".join(lines) + "\n"


with throwaway() as space:

    def seconds(rows: int, flags: list[str]) -> float:
        space.write("results.tsv", log(rows))
        began = time.perf_counter()
        space.call(*CLI, "report", *flags)
        return time.perf_counter() - began

    seconds(10, FORMS["--plot"])  # matplotlib lists the fonts once
    ratios = []
    for form, flags in FORMS.items():
        small, large = seconds(10_000, flags), seconds(100_000, flags)
        ratios.append(large / small)
        print(f"{form}: {small:.1f} s for 10,000 rows, {large:.1f} s for 100,000: {ratios[-1]:.1f} times", flush=True)
sys.exit(max(ratios) > 12)

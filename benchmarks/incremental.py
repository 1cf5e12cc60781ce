"""How long the runner takes to build a one-file edit of lz4, against CMake's own incremental build of it."""

import argparse
import shutil
import statistics
import sys
import time
from pathlib import Path

from kit import throwaway

BUILD = "cmake -S build/cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out"
FILES = ["lib/lz4frame.c", "programs/bench.c", "lib/lz4.c"]


def addition(number: int) -> str:
    return f"\nextern int unused_{number};\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="of lz4/lz4")
    clone = parser.parse_args().clone.resolve()
    with throwaway() as space:
        space.env["PATH"] += f":{Path(shutil.which('cmake') or '').parent}:/usr/bin"
        space.git("clone", "-q", str(clone), ".")
        space.call("sh", "-c", BUILD)
        own = []
        for number, name in enumerate(FILES):
            space.write(name, space.read(name) + addition(number))
            began = time.monotonic()
            space.call("cmake", "--build", "out")
            own.append(time.monotonic() - began)
        space.git("checkout", ".")
        space.write("program.md", "---\n---\nSmaller.\n")
        task = {"edit": FILES, "run": "echo size: $(out/lz4 -c README.md | wc -c)", "metric": "size"}
        space.configure(**task, direction="minimize", build=BUILD, overlap=False, rigor="fast")
        space.run(*(f"open({name!r}, 'a').write({addition(number)!r})" for number, name in enumerate(FILES)))
        proposed, opened = ([event["elapsed"] for event in space.events(kind)] for kind in ("turn_ended", "opened"))
    ratios = []
    for name, theirs, start, end in zip(FILES, own, proposed, opened, strict=True):
        ratios.append((end - start) / theirs)
        print(f"{name}: {end - start:.2f} s with all gates, against {theirs:.2f} s: {ratios[-1]:.2f} times")
    if statistics.median(ratios) > 2:
        sys.exit("Missed: at most twice the project's own incremental build.")


if __name__ == "__main__":
    main()

"""Run pack.py, and check its packing in exact arithmetic. With a tolerance, a search would learn to use it."""

import json
import subprocess
import sys
from fractions import Fraction
from itertools import combinations

COUNT = 26
BEST_KNOWN = 2.635983


def sum_of_radii(text: str) -> Fraction:
    circles = [[Fraction(number) for number in circle] for circle in json.loads(text)]  # NaN and infinity raise
    if len(circles) != COUNT:
        raise ValueError(f"there are {len(circles)} circles, not {COUNT}")
    for number, (x, y, radius) in enumerate(circles):
        if not 0 < radius <= min(x, y, 1 - x, 1 - y):
            raise ValueError(f"circle {number} leaves the square, or its radius is not positive")
    for (i, (x, y, radius)), (j, (u, v, other)) in combinations(enumerate(circles), 2):
        if (x - u) ** 2 + (y - v) ** 2 < (radius + other) ** 2:
            raise ValueError(f"circles {i} and {j} overlap")
    return sum((radius for _, _, radius in circles), Fraction())


if __name__ == "__main__":
    packer = subprocess.run([sys.executable, "pack.py"], stdout=subprocess.PIPE, text=True)
    if packer.returncode:
        sys.exit(1)
    try:
        total = float(sum_of_radii(packer.stdout.strip().rpartition("\n")[2]))
    except (ValueError, TypeError, OverflowError) as error:
        sys.exit(f"Error: the packing is not valid: {error}")
    print(f"valid: PASS\nshare_of_best_known: {total / BEST_KNOWN:.6f}\nsum_of_radii: {total:.9f}")

"""python -m tests.support.fortnight FIRST LAST: play the fortnights of these seeds, and count what they did."""

import sys
import tempfile
from collections import Counter

from .play import Fortnight

counts, seeds = Counter(), range(int(sys.argv[1]), int(sys.argv[2]) + 1)
for seed in seeds:
    with tempfile.TemporaryDirectory() as place:
        try:
            counts += Fortnight(seed, place).play()
        except AssertionError as error:
            sys.exit(f"{error}\nThe seed {seed} fails.")
print(f"{len(seeds)} fortnights agree with the model: {dict(counts)}")

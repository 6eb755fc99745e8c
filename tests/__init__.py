"""The demo, the benchmarks and the generators run without pytest, so the collection is put on the import path here."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "collections"))

"""The steps in a log of torchtitan, Megatron, MaxText or a script that prints a step and its loss."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from .sieve import Sieve
from .text import blocks, clean_lines, decode, wrong_kind

# "10,0" is a number that was cut off, and must not pass for 10.
_NUMBER = r"([-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf))(?!\w|[,.]\d)"
_STEP = r"(?<![\w./-])(?:global_step|step|iteration|iter)['\"]? ?[:=]? ?(\d{1,3}(?:,\d{3})+|\d{1,15})(?![\w.])"
_IS = r"['\"]?(?: ?[:=] ?| )"
_FIELDS = {
    "loss": rf"(?:(?<![\w/-])|train[_/])loss{_IS}{_NUMBER}",
    "tokens_per_second": rf"\b(?:tps|wps|tokens/s/gpu\)?(?: inst/harmonic mean)?|tokens/s/device){_IS}{_NUMBER}",
    "tflops": rf"\b(?:tflops|tflop/s/gpu\)?|tflop/s/device){_IS}{_NUMBER}",
}
_NOT_TRAINING = r"\b(?:val|valid|validate|validation|eval|test)[ _/](?:step|loss|iter)"
_OTHER_LOSS = r"\b(?:val|valid|validation|eval|test|aux|z|mtp_\d+) loss"
_SETTING = r"\b(seq_length|world_size) ?(?:\.{3,}|:) ?(\d{1,9})\b"


class Reader:
    """Takes a log in pieces of whole lines, so that one of any size can be read."""

    def __init__(self) -> None:
        self._printed: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._settings: dict[str, int] = {}
        self._sieve = Sieve((word, word) for word in ("loss", "seq_length", "world_size"))

    def feed(self, text: str) -> None:
        for block in blocks(text):
            notable = self._sieve.find(block)
            lines = block.split("\n") if notable else []
            for line in clean_lines("\n".join(lines[index] for index, _words in notable).lower()):
                self._settings.update((name, int(size)) for name, size in re.findall(_SETTING, line))
                for step, part in _reports(line) if "loss" in line else ():
                    for name, value in self._values(part).items():
                        self._printed[step][name].append(value)

    def _values(self, part: str) -> dict[str, float]:
        found = {name: re.search(pattern, part) for name, pattern in _FIELDS.items()}
        values = {name: float(match[1].replace(",", "")) for name, match in found.items() if match}
        if re.search(r"number of nan iterations: ?[1-9]", part):
            values["loss"] = math.nan  # Megatron leaves the loss out, or averages over the other iterations
        elif "loss" not in values and "number of skipped iterations" not in part:
            return {}
        elif "tps:" in part and values.get("loss", 0) < 0:
            del values["loss"]  # torchtitan's pipeline stages before the last print -1
        if "tokens_per_second" not in values and (rate := self._megatron_rate(part)):
            values["tokens_per_second"] = rate
        return values

    def _megatron_rate(self, part: str) -> float | None:
        """Tokens per second for each GPU. Plain Megatron does not print that, but prints enough to compute it."""
        batch = re.search(r"global batch size: ?(\d{1,9})", part)
        elapsed = re.search(r"elapsed time per iteration \(ms\): ?(\d{1,12}(?:\.\d+)?)", part)
        length, gpus = self._settings.get("seq_length"), self._settings.get("world_size")
        if batch and elapsed and length and gpus and float(elapsed[1]):
            return round(int(batch[1]) * length * 1000 / float(elapsed[1]) / gpus, 1)
        return None

    def result(self) -> dict[str, Any]:
        steps, broken = [], []
        for step, printed in sorted(self._printed.items()):
            row: dict[str, Any] = {"step": step, **{name: middle(printed.get(name, ())) for name in _FIELDS}}
            if not all(map(math.isfinite, printed.get("loss", ()))):
                row["loss"] = None
                broken.append(step)
            steps.append(row)
        return {"steps": steps, "nan_steps": broken}


def _reports(line: str) -> Iterator[tuple[int, str]]:
    """Each step that a line names, and what it says of it. Ranks that share a pipe can end up on one line."""
    starts = list(re.finditer(_STEP, line))
    if starts and not re.search(_NOT_TRAINING, line[: starts[0].end()]):
        for start, end in zip(starts, [*(start.start() for start in starts[1:]), None]):
            part = line if len(starts) == 1 else line[start.end() : end]
            yield int(start[1].replace(",", "")), re.sub(_OTHER_LOSS, "", part)


def middle(values: Iterable[float | None]) -> float | None:
    """The median, as one of the values."""
    known = sorted(value for value in values if value is not None and math.isfinite(value))
    return known[len(known) // 2] if known else None


def read_steps(text: object) -> dict[str, Any]:
    reader = Reader()
    reader.feed(decode(text))
    return reader.result()


def parse_training_log(text: object) -> dict[str, Any]:
    result = read_steps(text)
    if not result["steps"]:
        raise wrong_kind(text, "a training log with a step and its loss", "torchrun")
    return result

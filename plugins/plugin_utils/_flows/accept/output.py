"""The sign-off as a page and as text, and the files that lie beside it."""

import base64
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ....module_utils._base import files
from ....module_utils._base.hostlist import fold_hosts
from ....module_utils._base.words import one_line, printable, several
from ....module_utils._runner.control import LOG_BYTES
from ..._report import folder
from ..._report.html import LABELS, templates
from ..._report.summary import LABELS as SHORT_LABELS
from .row import BY_HAND, FAIL, NOT_RUN, PASS, Figure
from .signoff import is_open

TONES = {
    PASS: "pass",
    FAIL: "fail",
    NOT_RUN: "unknown",
    BY_HAND: "warn",
    "accepted": "pass",
    "failed": "fail",
    "incomplete": "warn",
}
MOST_FAILED_FIGURES = 8
UNFIT = "The gate finds it unfit, which no signature changes. Mend the fault, or list it in validate_waivers."


def file_name(text: str) -> str:
    """A node chooses its logs' names, so none may lead elsewhere."""
    name = quote(text, safe="")[-200:]
    return name if name.strip(".") else f"_{name}"


def save_logs(place: Path, host: str, step_id: str, packed: Mapping[str, str]) -> list[str]:
    paths = []
    for name, text in packed.items():
        paths.append(f"logs/{file_name(host)}/{file_name(name if name.startswith(step_id) else f'{step_id}-{name}')}")
        with gzip.open(io.BytesIO(base64.b64decode(text))) as stream:
            files.write(place / paths[-1], stream.read(2 * LOG_BYTES))
    return paths


def headline(document: Mapping[str, Any]) -> str:
    nodes = document["nodes"].values()
    count = f"{sum(node['verdict'] == 'accepted' for node in nodes)} of {several(len(nodes), 'node')}"
    return f"Accepted: {count}" if document["accepted"] else f"Not accepted: {count} passed or signed"


def shown_figures(figures: list[Figure]) -> Iterator[tuple[Figure, str]]:
    """Of each kind, those that failed, or else the lowest. Each comes with what it stands for."""
    kinds: dict[str, list[Figure]] = {}
    for figure in figures:
        kinds.setdefault(figure["name"], []).append(figure)
    for alike in kinds.values():
        ranked = sorted(alike, key=lambda figure: figure["value"] or 0)
        failed = [figure for figure in ranked if figure["passed"] is False]
        if failed and len(failed) <= MOST_FAILED_FIGURES and len(failed) < len(alike):
            yield from ((figure, "") for figure in failed)
        else:
            yield (failed or ranked)[0], f"lowest of {len(alike)}" if len(alike) > 1 else ""


def _labelled(document: Mapping[str, Any], words: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for label, meaning in words.items():
        if hosts := [name for name, node in document["nodes"].items() if label in node["labels"]]:
            yield meaning, fold_hosts(hosts)


def page(document: Mapping[str, Any]) -> str:
    environment = templates(Path(__file__).parent)
    environment.tests.update(open=is_open)
    values = {
        "headline": headline(document),
        "labels": list(_labelled(document, LABELS)),
        "tones": TONES,
        "unfit": UNFIT,
    }
    return printable(
        environment.get_template("accept.html.j2").render(document=document, shown=shown_figures, **values)
    )


def text(document: Mapping[str, Any], link: str) -> str:
    lines = [f"{headline(document)} ({document['profile']} profile)"]
    lines += [f"{meaning}: {hosts}" for meaning, hosts in _labelled(document, SHORT_LABELS)]
    alike: dict[tuple[str, ...], list[str]] = {}
    for name, node in document["nodes"].items():
        rows = list(filter(is_open, node["rows"]))
        said = [
            f"FAIL {row['id']}: {' '.join(row['notes'][:2]) or row['criterion']}"
            for row in rows
            if row["status"] == FAIL
        ]
        for status in (NOT_RUN, BY_HAND):
            if ids := [row["id"] for row in rows if row["status"] == status]:
                said.append(f"{status.capitalize()}: {', '.join(ids)}")
        if not node["fit"] and not said:
            said.append(UNFIT)
        if node["signed_unrun"]:
            said.append(f"Signed, and never run: {', '.join(node['signed_unrun'])}")
        if said:
            alike.setdefault((*said, *([f"Ticket: {node['ticket']}"] if node["ticket"] else [])), []).append(name)
    for own, names in alike.items():
        lines += ["", fold_hosts(names), *(f"  {line}" for line in own)]
    hint = (
        []
        if document["accepted"]
        else ["", "Once a person has done or weighed a step, list it in accept_signed, and run again."]
    )
    return "\n".join(map(one_line, [*lines, *hint, "", f"Sign-off: {link}"]))


def evidence(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """A ticket's lines, in the guide's terms."""
    for row in rows:
        ended = f", {row['ended']}" if row["ended"] else ""
        yield f"- {row['title']} ({row['source']}){ended}. To pass: {row['criterion']}"
        figures = (
            f"{f['name']}: {f['value']} {f['unit']}, against {f['threshold']}"
            for f in row["figures"]
            if f["passed"] is False
        )
        yield from (f"  {line}" for line in (*filter(None, [row["command"]]), *(row["notes"] or figures), *row["logs"]))


def write(document: Mapping[str, Any], place: Path) -> None:
    texts = {"accept.json": json.dumps(document, indent=1) + "\n", "accept.html": page(document)}
    folder.save(texts, str(place), document["made"])

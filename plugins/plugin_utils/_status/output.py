"""status.txt, status.json and status.html."""

import json
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._base.hostlist import fold_hosts
from ...module_utils._base.words import one_line
from .._report import fixes, folder
from .._report.summary import TEXT_WIDTH, finding_lines
from .._run.paths import shown
from . import answer, page, sections
from .answer import Node, Status
from .sections import Section

TERMINAL_ROWS = 20
COLUMN_WIDTH = 32
LABEL_WIDTH = 10


def write(status: Status, wanted: str | None) -> tuple[Path, str]:
    """Write the three files. Returns their folder, and the text for a terminal."""
    texts = {
        "status.json": json.dumps(status) + "\n",
        "status.txt": text(status) + "\n",
        "status.html": page.render(status),
    }
    written = folder.save(texts, wanted and str(Path(wanted).expanduser()), status["made"])
    return written, f"{text(status, TERMINAL_ROWS)}\n\nPage: {shown(written / 'status.html')}"


def text(status: Status, most_rows: int | None = None) -> str:
    """One node gets its whole answer, and a fleet a row for each unfit node. The commands come last."""
    nodes = status["nodes"]
    lines = [sections.headline(status)]
    if len(nodes) == 1:
        lines += [answer.last_checks(nodes[0], status["made"]), *sections.notes(status), *_answer(nodes[0])]
    else:
        lines += [*sections.notes(status), *_table(sections.unfit(status), most_rows)]
    for section in sections.history(status):
        lines += _table(section, most_rows)
    lines += _next_steps(status, most_rows)
    return "\n".join(map(one_line, lines))


def _answer(node: Node) -> Iterator[str]:
    for group in answer.groups([node], makes_unfit=True):
        yield ""
        yield from _labelled("Why", _wrap(f"{group['check']}: {group['summary']}"))
        yield from _labelled("Evidence", _wrap(answer.evidence(group["members"][0])))
        words, command = fixes.split_fix(group)
        yield from _labelled("Fix", [*_wrap(words), *filter(None, [command]), *_wrap(group["closes"] or "")])
    yield from _labelled("Repair", list(answer.repair_notes(node)))
    for group in answer.groups([node], makes_unfit=False):
        yield ""
        yield from _labelled("Note", list(finding_lines({**group, "summary": f"{group['check']}: {group['summary']}"})))


def _wrap(words: str) -> list[str]:
    return fixes.wrap(words, TEXT_WIDTH)


def _labelled(label: str, lines: list[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        yield ("" if number else label).ljust(LABEL_WIDTH) + line


def _next_steps(status: Status, most: int | None) -> Iterator[str]:
    steps, purpose_above = answer.next_steps(status), None
    for purpose, hosts, command in steps[:most]:
        if purpose != purpose_above:
            yield from ("", f"{purpose}:")
        purpose_above = purpose
        yield f"  {fold_hosts(hosts)}: {command}" if len(status["nodes"]) > 1 else f"  {command}"
    yield from _left_out(len(steps), most)
    if len(status["nodes"]) > 1 and sections.unfit(status).rows:
        yield from ("", "For a node's evidence and fix, add -l and its name.")


def _table(section: Section, most_rows: int | None) -> Iterator[str]:
    if not section.rows:
        return
    yield from ("", section.title)
    rows = [section.columns, *section.rows[:most_rows]]
    widths = [min(COLUMN_WIDTH, max(map(len, column))) for column in zip(*rows)]
    yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield from _left_out(len(section.rows), most_rows)


def _left_out(count: int, most: int | None) -> list[str]:
    return [f"  And {count - most} more in status.txt."] if most and count > most else []

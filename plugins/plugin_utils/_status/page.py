"""status.html, with each GPU's trend plotted. It needs no network and has no script."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...module_utils._base.words import printable
from .._report.html import Tile, glance, templates
from . import answer, sections
from .trends import CORRECTED, WORDS, ordinal

WIDTH, HEIGHT = 400, 120
LEAST_SPAN = 0.2  # of the largest value, so that noise does not fill the plot
TONES = {"fit": "pass", "busy": "pass", "unfit": "fail"}


def _plots(node: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A plot for each figure, with a curve for each GPU."""
    by_figure: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for trend in node["trends"]:
        by_figure.setdefault((trend["figure"], trend["backend"]), []).append(trend)
    gpus = sorted({trend["gpu"] for trend in node["trends"]})
    for (figure, backend), trends in by_figure.items():
        values = [value for trend in trends for value in trend["points"].values()]
        dates = sorted({date for trend in trends for date in trend["points"]})
        top = max(values)
        if not top or len(dates) < 2:  # one day makes no curve
            continue
        bottom = 0 if figure == CORRECTED else min(*values, top * (1 - LEAST_SPAN))
        start, days = ordinal(dates[0]), ordinal(dates[-1]) - ordinal(dates[0])
        across = {date: round(WIDTH * (ordinal(date) - start) / days) for date in dates}
        curves = []
        for trend in trends:
            points = (
                f"{across[d]} {HEIGHT * (top - value) / (top - bottom):.0f}" for d, value in trend["points"].items()
            )
            curves.append(
                {"gpu": trend["gpu"], "series": gpus.index(trend["gpu"]) % 8, "line": f"M{'L'.join(points)}h1"}
            )
        title = WORDS[figure] if figure == CORRECTED else f"{WORDS[figure]}, {trends[0]['unit']} ({backend})"
        yield {
            "title": title[0].upper() + title[1:],
            "top": top,
            "bottom": bottom,
            "dates": (dates[0], dates[-1]),
            "curves": curves,
        }


def _tile(node: Mapping[str, Any], anchor: str) -> Tile:
    if node["state"] == "unfit":
        checks = [each["check"] for each in node["findings"] if each["makes_unfit"]]
        return Tile(node["name"], "fail", checks[0], anchor)
    doubts = [each["check"] for each in node["findings"]]
    doubts += ["repeat offender"] if node["repeat_offender"] else []
    doubts += ["getting worse" for trend in node["trends"] if trend["worsening"]]
    words = doubts[0] if doubts else "fit, in use" if node["state"] == "busy" else "fit"
    return Tile(node["name"], "warn" if doubts else "pass", words, anchor)


def render(status: answer.Status) -> str:
    environment = templates(Path(__file__).parent)
    environment.filters.update(evidence=answer.evidence, repair_notes=answer.repair_notes)
    nodes = status["nodes"]
    anchors = {node["name"]: f"node-{number}" for number, node in enumerate(nodes, 1)}
    page = environment.get_template("status.html.j2").render(
        status=status,
        headline=sections.headline(status),
        last_checks=answer.last_checks(nodes[0], status["made"]) if len(nodes) == 1 else "",
        tiles=glance(_tile(node, anchors[node["name"]]) for node in nodes),
        anchors=anchors,
        notes=list(sections.notes(status)),
        groups=answer.groups(nodes, makes_unfit=True),
        steps=answer.next_steps(status),
        sections=[*([sections.unfit(status)] if len(nodes) > 1 else []), *sections.history(status)],
        plots_of=_plots,
        tones=TONES,
    )
    return printable(page)

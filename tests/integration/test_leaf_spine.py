"""Each leaf and spine fault is injected once by the benchmark, and checked in the report's drawing."""

import re

import pytest

from tests.support.ansible import ansible
from tests.support.browser import chromium

# For each mark: its kind of cell, the leaf of its row, and the node of its column.
MARKS = """[...document.querySelectorAll('#fabric [data-fault]')].map((e) => e.closest('td, th')).map((cell) => [
  cell.scope || cell.className,
  cell.parentElement.querySelector('[scope=row]')?.textContent.match(/leaf\\d/)[0],
  [...cell.closest('table').rows[0].cells].at(cell.cellIndex - cell.parentElement.cells.length).textContent
    .match(/node\\d+/)?.[0]])"""
# For each fault: the nodes that seed 1 picks, and the marks in the drawing.
EXPECTED = {
    "swapped_cables": ("node04, node06", [["c", "leaf1", "node06"], ["c", "leaf3", "node04"]]),
    "slow_cable": ("node08", [["col", None, "node08"]]),
    "slow_leaf": ("node03, node06", [["row", "leaf3", None]]),
    "slow_uplink": ("node02, node05, node08", [["uplink", "leaf2", None]]),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    return tmp_path_factory.mktemp("leaf-spine") / "reports"


@pytest.fixture(scope="module")
def output(reports):
    arguments = ["--times", 1, "--seed", 1, "--reports", reports]
    done = ansible("python", "-m", "tests.benchmarks.leaf_spine", *arguments, timeout=850)
    assert len(re.findall(r"\| \d of 1 \|", done.stdout)) == len(EXPECTED), done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.mark.parametrize("fault", EXPECTED)
def test_the_faulty_part_is_named_and_drawn_and_no_healthy_node_is_blamed(output, reports, page, fault):
    nodes, marks = EXPECTED[fault]
    assert f"1 {fault} ({nodes}): right," in output, output
    page.open(reports / f"{fault}-1/report.html")
    assert sorted(page.value(MARKS)) == marks

"""The reports in the programs that read them: Chromium, and Prometheus's node_exporter."""

import re
import socket
import subprocess
from http.client import HTTPConnection

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node import metrics
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import html

from tests.support import packages, reports, switches
from tests.support.browser import chromium

# The lowest contrast between any text and the background behind it, as WCAG defines it.
CONTRAST = """{
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (e) => {
    const colour = getComputedStyle(e).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : colour;
  };
  Math.min(...[...document.body.querySelectorAll(":not(svg *, script)")]
    .map((e) => light(getComputedStyle(e).color) / light(behind(e))).map((r) => Math.max(r, 1 / r)));
}"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def show(page, tmp_path):
    def show(report, **options):
        (tmp_path / "report.html").write_text(html.render(report), encoding="utf-8")
        page.open(tmp_path / "report.html", **options)

    yield show
    assert page.seen("Log.entryAdded") + page.seen("Runtime.exceptionThrown") == []
    assert [each["request"]["url"] for each in page.seen("Network.requestWillBeSent")] == [
        (tmp_path / "report.html").as_uri()
    ]


def texts(page, selector):
    return page.value(f"[...document.querySelectorAll({selector!r})].map((e) => e.textContent.trim())")


def test_the_verdict_and_labels_come_first_and_a_finding_leads_to_its_drawn_gpu(page, show):
    report = reports.fleet(12)
    report["hosts"]["node07"]["labels"] = ["simulated"]
    show(report)
    assert page.value("document.body.innerText").startswith("10 of 12 nodes are fit")
    assert page.value("document.querySelector('.label').getBoundingClientRect().bottom < innerHeight")
    assert texts(page, "#glance .tile")[:2] == ["✕ node03pcie.link", "? node04host.reachable"]
    assert "Waived until 2027-01-31" in texts(page, "#findings .waiver")[0]
    assert texts(page, ".map tbody a") == ["node03", "node04", "node[01-02]", "node05", "node[06-12]"]
    page.click("#findings a")
    assert texts(page, ".node[open] .gpu.fail text")[1] == reports.BDFS[2]
    assert texts(page, ".node[open] .low") == ["27.5"]
    assert len(texts(page, ".node[open] .curve")) == 3 * 8


def test_the_copy_button_copies_the_fix(page, show):
    show(reports.fleet(3))
    page.click("#findings button")
    page.value("new Promise((done) => setInterval(() => /Copied|Press/.test(document.body.innerText) && done(), 20))")
    page.click("#find")
    page.call("Input.dispatchKeyEvent", type="keyDown", commands=["paste"])
    assert page.value("document.getElementById('find').value") == reports.old_driver("node01,node02")["fix"]


@pytest.mark.parametrize("others", [0, html.FULL_DETAIL_HOSTS])
def test_text_from_hosts_is_escaped(page, show, others):
    report = reports.hostile()
    report["hosts"].update(reports.fleet(others)["hosts"])
    show(report)
    page.click("#findings a[href='#node-1']")
    assert page.value("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert texts(page, ".node[open] article p")[0].startswith(reports.HOSTILE[:60])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_is_legible_on_a_phone_and_every_control_has_a_name(page, show, scheme):
    show(reports.fleet(5), width=390, scheme=scheme)
    page.click("#findings a")
    assert page.value("document.documentElement.scrollWidth <= innerWidth")
    assert page.value(CONTRAST) >= 4.5
    roles = ("button", "link", "searchbox", "image", "DisclosureTriangle")
    controls = [n for n in page.call("Accessibility.getFullAXTree")["nodes"] if n["role"].get("value") in roles]
    assert len(controls) > 20
    assert [node for node in controls if not node["name"]["value"]] == []


def test_a_thousand_nodes_stay_a_small_page_in_which_one_can_be_found(page, show):
    show(reports.fleet(1000))
    assert page.value("document.querySelectorAll('*').length") < 10_000
    assert len(texts(page, ".map tbody tr")) == 5
    assert texts(page, "#glance b") == ["✕ 20 nodes", "? 20 nodes", "! 40 nodes", "! 20 nodes", "✓ 900 nodes"]
    page.click("#find")
    page.call("Input.insertText", text="node0777")
    assert texts(page, ".node:not([hidden]) > summary strong") == ["node0777"]
    page.click(".node:not([hidden]) > summary strong")
    page.value("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 50)))")
    assert len(texts(page, ".node[open] .gpu")) == 8


@pytest.mark.parametrize(("groups", "size", "scheme"), [(2, 4, "light"), (32, 32, "dark")])
def test_the_fabric_is_drawn_with_each_fault_in_its_place(page, show, groups, size, scheme):
    cablings = switches.rails(groups, size)
    cablings[0][0] = "g1r0"
    report = switches.troubled(cablings, spines=["spine1", reports.HOSTILE])
    report["hosts"]["node0002"]["facts"]["switches"]["mlx5_3:1"].update(name=reports.HOSTILE, port=reports.HOSTILE)
    report["hosts"]["lost"] = reports.unreached()
    show(report, width=390, scheme=scheme)
    places = """[...document.querySelectorAll('#fabric [data-fault]')].map((e) => e.closest('td, th')).map((cell) => [
      cell.parentElement.querySelector('[scope=row]')?.innerText.trim(),
      [...cell.closest('table').rows[0].cells].at(cell.cellIndex - cell.parentElement.cells.length).innerText.trim(),
      cell.className])"""
    assert page.value(places) == [
        [None, "✕ node0003", ""],
        ["leaf-g0r0", "", "uplink"],
        ["leaf-g0r1", "node0002", "c"],
        ["✕ leaf-g0r7", "", ""],
        ["leaf-g1r0", "node0001", "c"],
    ]
    assert len(texts(page, "#fabric > .groups figure")) == (2 if groups == 2 else 1)
    assert len(texts(page, "#fabric figure")) == groups and texts(page, "#fabric .clip code") == ["lost"]
    assert page.value("[window.hit, document.images.length, document.scripts.length]") == [None, 0, 1]
    assert page.value("document.documentElement.scrollWidth <= innerWidth")
    assert groups > 2 or page.value(CONTRAST) >= 4.5


@pytest.fixture(scope="module")
def scrape(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exporter")
    program = packages.unpacked("prometheus-node-exporter", folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}"]

    def scrape(text):
        (folder / "metrics.prom").write_text(text, encoding="utf-8")
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()

    with subprocess.Popen(
        [program, f"--web.listen-address=127.0.0.1:{port}", *flags], stderr=subprocess.PIPE
    ) as server:
        try:
            assert any(b"Listening on" in line for line in server.stderr)
            yield scrape
        finally:
            server.terminate()


def series(text):
    return re.findall(rf"^{metrics.PREFIX}.*", text, re.MULTILINE)


@pytest.mark.parametrize("report", [reports.fleet(6), reports.hostile()], ids=["fleet", "hostile"])
def test_node_exporter_serves_every_series(scrape, report):
    written = metrics.render(report)
    served = scrape(written)
    assert "node_textfile_scrape_error 0" in served
    assert len(series(served)) == len(series(written))
    assert not re.search("^fake_metric", served, re.MULTILINE)


def test_node_exporter_serves_the_reports_values(scrape):
    served = series(scrape(metrics.render(reports.fleet(6))))
    for line in (
        'host_fit{host="node03"} 0',
        'host_fit{host="node05"} 1',
        'host_verdict{host="node04",verdict="unknown"} 1',
        'check_status{check="pcie.link",host="node03"} 3',
        'host_waived_findings{host="node05"} 1',
        "run_start_timestamp_seconds 1.7676081e+09",
    ):
        assert metrics.PREFIX + line in served
    assert not any(line.startswith(metrics.PREFIX + 'host_gpus{host="node04"') for line in served)


def test_node_exporter_does_refuse_a_bad_file(scrape):
    assert "node_textfile_scrape_error 1" in scrape('broken{host="a"b"} 1\n')

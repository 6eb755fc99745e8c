"""The real amd-smi, rocm-smi, lspci and ibstat read the simulated nodes, and must agree with our facts."""

import json
import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._node.collect import COMMANDS
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import Wanted, describe, gather
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.snapshot import Snapshot
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.amd_smi import parse_amd_smi
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import scan
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rocm_smi import parse_rocm_smi

from tests.sim import write_node
from tests.support import debian, node_tools
from tests.support.node_tools import run
from tests.support.pasted import diagnose_text

LAST = "0000:f5:00.0"


def brief(gpus, *keys):
    return [[len(gpu["partitions"]), *(gpu[key] for key in keys)] for gpu in gpus]


@pytest.mark.parametrize("node", ["mi355x", "mi300x cpx", "mi350p", "mi210", "radeon_pair"])
def test_amd_smi_and_rocm_smi_list_our_gpus(tmp_path, node):
    profile, *oddities = node.split()
    gpus = gather(str(write_node(tmp_path, profile, oddities)))["gpus"]
    assert brief(parse_amd_smi(run(tmp_path, "amd-smi", "list", "--json")), "bdf") == brief(gpus, "bdf")
    assert brief(parse_amd_smi(run(tmp_path, "amd-smi", "monitor"))) == brief(gpus)
    assert brief(parse_rocm_smi(run(tmp_path, "rocm-smi")), "model") == brief(gpus, "model")
    keys = ("bdf", "device_id", "gfx")
    assert brief(parse_rocm_smi(run(tmp_path, "rocm-smi", "--showhw")), *keys) == brief(gpus, *keys)


def test_rocm_smi_reads_our_sensors(tmp_path):
    gpus = gather(str(write_node(tmp_path, "mi300x", ["power_capped", "vram_leak"])))["gpus"]
    output = run(tmp_path, "rocm-smi", "--showmaxpower", "--showtemp", "--showvbios", "--showmeminfo", "vram", "--json")
    for gpu, card in zip(gpus, json.JSONDecoder().raw_decode(output, output.index("{"))[0].values(), strict=True):
        assert float(card["Max Graphics Package Power (W)"]) == gpu["power_cap_w"]
        assert float(card["Temperature (Sensor junction) (C)"]) == gpu["temperatures"][0]["celsius"]
        assert (int(card["VRAM Total Used Memory (B)"]), card["VBIOS version"]) == (
            gpu["vram_used_bytes"],
            gpu["vbios"],
        )


@pytest.mark.parametrize("layout", [[], ["metrics_1_7"], ["metrics_1_8"]], ids=["1.9", "1.7", "1.8"])
def test_amd_smi_reads_gpu_metrics_as_we_do(tmp_path, layout):
    gpus = gather(str(write_node(tmp_path, faults=[*layout, "throttled_by_heat", "xgmi_link_down"])))["gpus"]
    links = run(tmp_path, "amd-smi", "xgmi")
    for gpu in gpus:
        metrics = gpu["metrics"]
        states = re.search(rf"{gpu['bdf']}((?: +[UDX]\b)+)", links)[1].split()
        assert [state[0].upper() for state in metrics["xgmi_links"]] == [state for state in states if state != "X"]
        rate = metrics["xgmi_gbit_s"]
        assert re.search(rf"{gpu['bdf']} +{rate} Gb/s +{rate * metrics['xgmi_width']} Gb/s", links)
    throttle = run(tmp_path, "amd-smi", "metric", "--violation", "--gpu", "7")
    ours = gpus[7]["metrics"]["throttle"]
    assert f"ACCUMULATION_COUNTER: {ours['samples']}\n" in throttle
    assert f"HBM_THERMAL_ACCUMULATED: {ours['memory_heat']}\n" in throttle


@pytest.mark.parametrize(
    ("command", "fault", "expected"),
    [
        ("amd-smi", "power_capped", ("gpu.power", "fail", LAST)),
        ("amd-smi monitor -putm", "power_capped", ("gpu.power", "fail", "GPU 7")),
        ("amd-smi monitor -e", "ras_uncorrectable", ("gpu.ras", "fail", "GPU 7")),
        ("amd-smi bad-pages", "page_pending", ("gpu.ras", "warn", "GPU 7")),
        ("amd-smi bad-pages --json", "page_unretirable", ("gpu.ras", "warn", "GPU 7")),
        ("amd-smi metric --ecc-blocks --json", "ras_uncorrectable", ("gpu.ras", "fail", "GPU 7")),
        ("amd-smi metric --violation", "throttled_by_heat", ("gpu.throttle", "warn", "GPU 7")),
        ("amd-smi xgmi", "xgmi_link_down", ("xgmi.links", "fail", LAST)),
        ("rocm-smi", "power_capped", ("gpu.power", "fail", "GPU 7")),
        ("rocm-smi", "no_readings", ("driver.loaded", "fail", "GPU 7")),
    ],
)
def test_pasted_output_of_a_real_tool_gives_a_finding_only_for_a_faulty_node(tmp_path, command, fault, expected):
    def complaints(name, faults):
        found = diagnose_text(run(write_node(tmp_path / name, faults=faults), *command.split()))["findings"]
        return [(f["check"], f["status"], f["subject"]) for f in found if f["status"] != "pass"]

    assert complaints("sound", []) == []
    assert complaints("faulty", fault)[-1:] == [expected]


def test_amd_smi_without_a_driver_is_explained(tmp_path):
    (finding,) = diagnose_text(run(write_node(tmp_path, faults="driver_unloaded"), "amd-smi", "list"))["findings"]
    assert "driver is not loaded" in finding["summary"]


def test_amd_smi_takes_the_commands_of_a_bundle(tmp_path):
    write_node(tmp_path, "mi300x_single")
    for command in (each for each in COMMANDS if each[0] == "amd-smi"):
        output = run(tmp_path, *command)
        # Its version, a GPU's entry, or the head of the table of CPER records, which a simulated node lacks.
        assert re.search(r'^AMDSMI Tool: |^GPU: 0|"gpu": 0|\ntimestamp +gpu_id', output), (command, output)
        assert "amdsmi_cli_exceptions" not in output, command


def test_lspci_sees_our_links_and_acs(tmp_path):
    facts = gather(str(write_node(tmp_path, "mi355x_ionic", ["bridge_x4", "acs_on", "adapter_x4_gen3"])))
    listing = {block[:12]: block for block in run(tmp_path, "lspci", "-D", "-vvv").split("\n\n")}
    hops = [hop for gpu in facts["gpus"] for hop in gpu["link"]["hops"]]
    for link in [*hops, *(port["pcie"] for port in facts["rdma_ports"])]:
        state = re.search(r"LnkSta:\s+Speed ([\d.]+)GT/s[^,]*, Width x(\d+)", listing[link["bdf"]])
        assert (float(state[1]), int(state[2])) == (link["speed_gt_s"], link["width"])
    redirecting = [bdf for bdf, block in listing.items() if re.search(r"ACSCtl:.*ReqRedir\+", block)]
    assert redirecting == [hop["bdf"] for hop in hops if hop["acs_redirect"]] != []


@pytest.mark.parametrize("profile", ["mi355x", "mi355x_roce", "mi355x_ionic", "mi355x_bnxt"])
def test_ibstat_sees_our_ports(tmp_path, profile):
    ports = gather(str(write_node(tmp_path, profile, "port_down")))["rdma_ports"]
    pattern = r"(?s)CA '(\w+)'.*?Firmware version: (\S+).*?State: (\w+).*?Rate: (\d+).*?Link layer: (\w+)"
    assert re.findall(pattern, run(tmp_path, "ibstat")) == [
        (p["device"], p["firmware"], p["state"].capitalize(), f"{p['rate_gbit_s']:g}", p["link_layer"]) for p in ports
    ]


class Journal(Snapshot):
    """A node whose kernel log is these ``(level, message)`` pairs, read through the real journalctl."""

    def __init__(self, *entries):
        super().__init__({"source": "live", "simulated": True, "taken_at": 0, "root": "/"}, {}, {})
        self.answers["program journalctl"] = "journalctl"
        self.export = "".join(
            f"__REALTIME_TIMESTAMP={10**15 + n}\n__MONOTONIC_TIMESTAMP={10**7 + n}\n_BOOT_ID={'a' * 32}\n"
            f"_TRANSPORT=kernel\nSYSLOG_IDENTIFIER=kernel\n_HOSTNAME=node01\nPRIORITY={level}\nMESSAGE={message}\n\n"
            for n, (level, message) in enumerate(entries)
        )

    def ask(self, kind, argument=""):
        if kind != "command":
            return super().ask(kind, argument)
        script = '/usr/lib/systemd/systemd-journal-remote -o /tmp/a.journal - && "$@" --file /tmp/a.journal'
        done = debian.run(node_tools.root(), ["sh", "-c", script, "sh", *json.loads(argument)], self.export)
        return done.returncode, done.stdout, done.stderr


def test_journal_priorities_separate_driver_errors_from_other_messages():
    lines = [(6, "it cannot matter"), (4, "it is unusual"), (4, "it failed"), (3, "the flux is low")]
    journal = Journal(*((level, f"amdgpu 0000:0{n}:00.0: amdgpu: {words}") for n, (level, words) in enumerate(lines)))
    events = scan(describe(journal, Wanted(read_log=True)).kernel_log)
    assert [(event["bdf"], round(event["uptime_s"])) for event in events] == [
        ("0000:02:00.0", 10),
        ("0000:03:00.0", 10),
    ]

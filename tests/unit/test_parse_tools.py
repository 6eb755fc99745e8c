"""amd-smi, rocm-smi, rocminfo and perftest: on every capture, and on forms that follow published output."""

import json
import re
from itertools import groupby

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.amd_smi import parse_amd_smi, read_devices
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import parse_kernel_log
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.perftest import parse_perftest
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rocm_smi import parse_rocm_smi
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rocminfo import parse_rocminfo
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.captures import capture
from tests.support.noise import noisy, variants
from tests.support.tool_output import MI300X_BYTES, amd_smi_table, rocm_smi_table, rocminfo_agents

PARSERS = {
    "amd-smi": parse_amd_smi,
    "rocm-smi": parse_rocm_smi,
    "rocminfo": parse_rocminfo,
    "perftest": parse_perftest,
    "dmesg": parse_kernel_log,
}
KEYS = ("bdf", "device_id", "model", "gfx", "compute_units", "vram_bytes")
# The number of GPUs, and the first one.
LISTINGS = {
    "amd-smi/mi300a-static.txt": (4, "0000:01:00.0", "0x74a0", "MI300A", "gfx942", None, 64289 << 20),
    "rocminfo/mi300x.txt": (4, "0000:26:00.0", "0x74a1", "MI300X", "gfx942", 304, MI300X_BYTES),
    "rocm-smi/mi300x-all.txt": (4, "0000:26:00.0", "0x74a1", "MI300X", "gfx942", None, None),
    "rocm-smi/mi300x-concise.txt": (4, None, "0x74a1", "MI300X", "gfx942", None, None),
    "rocm-smi/mi355x-concise.txt": (8, None, "0x75a3", "MI355X", "gfx950", None, None),
    "rocm-smi/mi100_rocm571.json": (6, "0000:1e:00.0", "0x738c", "MI100", "gfx908", None, 34342961152),
    "rocm-smi/rx6700xt_rocm430.json": (1, "0000:07:00.0", "0x73df", None, None, None, 12868124672),
    "rocm-smi/rx6700xt_rocm602.json": (1, "0000:07:00.0", "0x73df", None, None, None, 12868124672),
    "rocm-smi/rx6700xt_rocm612.json": (1, "0000:07:00.0", "0x73df", None, "gfx1031", None, 12868124672),
    "rocm-smi/vega-10-XT.json": (1, "0000:04:00.0", "0x6861", None, None, None, 17163091968),
}
CAPTURES = [*LISTINGS, "perftest/ib_loopback_8M_size.txt", "perftest/ib_loopback_all_sizes.txt"]


def load(name):
    return PARSERS[name.split("/")[0]], capture(name).read_text(encoding="utf-8")


def column(gpus, key):
    return [gpu[key] for gpu in gpus]


@pytest.mark.parametrize("name", LISTINGS)
def test_each_capture_gives_its_gpus(name):
    parse, text = load(name)
    gpus = parse(text)
    assert (len(gpus), *(gpus[0][key] for key in KEYS)) == LISTINGS[name]
    assert len({tuple(gpu[key] for key in KEYS[1:]) for gpu in gpus}) == 1


def test_two_tools_agree_on_one_machines_addresses():
    found = [
        column(parse(text), "bdf") for parse, text in map(load, ["rocminfo/mi300x.txt", "rocm-smi/mi300x-all.txt"])
    ]
    assert found == [[f"0000:{bus}:00.0" for bus in (26, 46, 65, 85)]] * 2


@pytest.mark.parametrize("name", CAPTURES)
def test_each_kind_of_noise_changes_nothing(name):
    parse, text = load(name)
    clean = parse(text)
    assert [noise for noise, data in variants(text) if parse(data) != clean] == []


@pytest.mark.parametrize("name", CAPTURES)
@settings(max_examples=10)
@given(st.data())
def test_combined_noise_changes_nothing(name, data):
    parse, text = load(name)
    assert parse(data.draw(noisy(text))) == parse(text)


@pytest.mark.parametrize("name", CAPTURES)
@settings(max_examples=15)
@given(st.data())
def test_damaged_text_gives_a_result_or_an_error_with_advice(name, data):
    parse, text = load(name)
    start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    try:
        result = parse(text[:start] + data.draw(st.text()) + text[end:])
    except InputError as error:
        assert re.search("Pass|Run", str(error))
    else:
        assert len(result) <= len(parse(text))


@pytest.mark.parametrize("name", [*CAPTURES, "rccl-tests/mi350x-all_reduce.txt", "sysfs/amdgpu_firmware_info.txt"])
def test_text_of_another_kind_is_an_error(name):
    for tool, parse in PARSERS.items():
        if not name.startswith(f"{tool}/"):
            with pytest.raises(InputError, match="The text is not"):
                parse(capture(name).read_bytes())


@pytest.mark.parametrize("parse", PARSERS.values())
@pytest.mark.parametrize("text", ["", "[]", "{}", '{"gpu": 0}', "GPU: 0", "Unable to open /dev/kfd read-write"])
def test_text_with_no_data_is_an_error(parse, text):
    with pytest.raises(InputError):
        parse(text)


def static(index, bdf, units=304, mib=196592):
    asic = {"market_name": "AMD Instinct MI300X", "device_id": "0x74a1", "num_compute_units": units}
    return {"gpu": index, "asic": asic, "bus": {"bdf": bdf}, "vram": {"size": {"value": mib, "unit": "MB"}}}


TWO = [static(0, "0000:65:00.0"), static(1, "0000:05:00.0")]
SHAPES = {
    "bare list": json.dumps(TWO, indent=4),
    "gpu_data": json.dumps({"cpu_data": [{"cpu": 0}], "gpu_data": TWO}, indent=4),
    "one line": json.dumps(TWO),
    "documents in a row": "\n".join(json.dumps([gpu], indent=4) for gpu in TWO),
    "documents glued": "".join(json.dumps(gpu) for gpu in TWO),
    "printed twice": json.dumps(TWO) * 2,
    "after a warning": 'WARNING: User is missing ["render"] {sic}\n[WARN] again\n' + json.dumps(TWO, indent=4),
    "with adapters": json.dumps([*TWO, {"nic": 0, "bdf": "0000:09:00.0"}]),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_amd_smi_json_gives_the_same_gpus(shape):
    for _noise, data in [("clean", SHAPES[shape]), *variants(SHAPES[shape])]:
        found = [tuple(gpu[key] for key in KEYS) for gpu in parse_amd_smi(data)]
        assert found == [(f"0000:{bus}:00.0", "0x74a1", "MI300X", "gfx942", 304, MI300X_BYTES) for bus in ("05", "65")]


@pytest.mark.parametrize("text", [SHAPES["bare list"][:-60], '[{"gpu": ' + "[" * 100_000])
def test_truncated_json_is_an_error(text):
    with pytest.raises(InputError, match="cut off"):
        parse_amd_smi(text)


def test_rocm_smi_json_is_read_from_one_long_line():
    parse, text = load("rocm-smi/mi100_rocm571.json")
    assert parse(json.dumps(json.loads(text))) == parse(text)


def test_amd_smi_list_and_static_in_one_paste_are_merged():
    listed = "GPU: 0\n    BDF: 0000:01:00.0\n    RENDER: renderD128\nAI_NIC: 0\n    BDF: 0000:09:00.0\n"
    gpus = parse_amd_smi(listed + load("amd-smi/mi300a-static.txt")[1])
    assert column(gpus, "bdf") == [f"000{domain}:01:00.0" for domain in range(4)]
    assert gpus[0]["partitions"] == [{"render_minor": 128, "compute_units": None}]


def test_amd_smi_metric_gives_the_readings_that_diagnose_judges():
    text = "GPU: 0\n TEMPERATURE:\n  EDGE: N/A\n  HOTSPOT: 61 °C\n ECC:\n  TOTAL_UNCORRECTABLE_COUNT: 2\n"
    entry = {"gpu": 0, "temperature": {"hotspot": {"value": 61, "unit": "C"}}, "ecc": {"total_uncorrectable_count": 2}}
    assert (
        read_devices(text)
        == read_devices(json.dumps([entry]))
        == [{"asked": "yes", "temperature_c": 61, "uncorrectable": 2}]
    )


def test_two_machines_in_one_text_are_refused():
    with pytest.raises(InputError, match="one machine"):
        parse_amd_smi("GPU: 0\nBDF: 0000:01:00.0\nGPU: 0\nBDF: 0000:02:00.0")


def test_the_default_table_of_amd_smi_is_read():
    for _noise, data in variants(amd_smi_table(2)):
        found = [(gpu["bdf"], gpu["model"], gpu["vram_bytes"]) for gpu in parse_amd_smi(data)]
        assert found == [("0000:10:00.0", "MI300X", MI300X_BYTES), ("0000:11:00.0", "MI300X", MI300X_BYTES)]


@given(st.lists(st.sampled_from([1, 2, 4, 8]), min_size=1, max_size=8), st.booleans())
def test_partitions_merge_and_memory_counts_once(counts, shows_its_share):
    parts = [(bus, part, count) for bus, count in enumerate(counts, 1) for part in range(count)]
    mib = {count: 196592 // (count if shows_its_share else 1) for count in counts}
    entries = [static(i, f"0000:{bus:02x}:00.{part}", 304 // n, mib[n]) for i, (bus, part, n) in enumerate(parts)]
    agents = rocminfo_agents([(bus << 8 | part, 304 // n, mib[n] << 10) for bus, part, n in parts])
    for gpus in (parse_amd_smi(json.dumps(entries)), parse_rocminfo(agents)):
        assert column(gpus, "bdf") == [f"0000:{bus:02x}:00.0" for bus, _ in groupby(part[0] for part in parts)]
        assert {(gpu["compute_units"], gpu["vram_bytes"]) for gpu in gpus} == {(304, MI300X_BYTES)}
        assert [len(gpu["partitions"]) for gpu in gpus] == counts
    table = rocm_smi_table([part for _bus, part, _count in parts])
    assert [len(gpu["partitions"]) for gpu in parse_rocm_smi(table)] == counts


@pytest.mark.parametrize("location", [0, 256])
def test_gpus_that_differ_only_in_their_pci_domain_stay_apart(location):
    assert column(parse_rocminfo(rocminfo_agents([(location, 304, 1024)] * 4)), "bdf") == [None] * 4


def test_rocminfo_is_read_without_a_gpu_and_after_grep():
    text = load("rocminfo/mi300x.txt")[1]
    assert parse_rocminfo(text[: text.index("Agent 3")]) == []
    kept = "\n".join(line for line in text.splitlines() if re.search("Marketing Name|gfx", line))
    assert [(gpu["model"], gpu["gfx"]) for gpu in parse_rocminfo(kept)] == [("MI300X", "gfx942")] * 4


def test_rocm_smis_older_table_is_read_and_gfx9010_means_gfx90a():
    header = "GPU  Temp   AvgPwr  SCLK    MCLK     Fan  Perf  PwrCap  VRAM%  GPU%\n"
    rows = "0  47.0c  91.0W  800Mhz  1600Mhz  0%  auto  560.0W  0%  0%\n1  46.0c  N/A  N/A  N/A  0%  auto  0.0W  0%  0%"
    assert len(parse_rocm_smi(header + rows)) == 2
    assert column(parse_rocm_smi("GPU[0] : Device ID: 0x740f\nGPU[0] : GFX Version: gfx9010"), "gfx") == ["gfx90a"]


@pytest.mark.parametrize(
    ("name", "sizes", "last"), [("8M_size", [2**23], 201.80), ("all_sizes", [2**n for n in range(1, 24)], 194.96)]
)
def test_perftest_rates_are_converted_to_gigabits(name, sizes, last):
    rows = parse_perftest(capture(f"perftest/ib_loopback_{name}.txt").read_bytes())["rows"]
    assert column(rows, "size_bytes") == sizes
    assert rows[-1]["average_gbit_s"] == pytest.approx(last, abs=0.01)
    for row in rows:  # the message rate proves the unit
        assert row["average_gbit_s"] == pytest.approx(row["size_bytes"] * row["million_messages_s"] * 0.008, rel=0.002)


def test_perftest_in_gigabits_is_read_and_a_table_without_rows_is_an_error():
    header = " #bytes  #iterations  BW peak[Gb/sec]  BW average[Gb/sec]  MsgRate[Mpps]\n"
    (row,) = parse_perftest(header + " 65536  4470000  0.00  390.61  0.745029")["rows"]
    assert (row["average_gbit_s"], row["peak_gbit_s"]) == (390.61, None)
    with pytest.raises(InputError, match="no row"):
        parse_perftest(header)

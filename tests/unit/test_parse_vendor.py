"""RVS and TransferBench: their captures, whole and damaged, through the parsers and through diagnose."""

import re

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import WrongKindError
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rvs import parse_rvs
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.transferbench import parse_transferbench

from tests.support.captures import capture
from tests.support.noise import variants
from tests.support.pasted import diagnose_text

MODULES = ("babel", "gst", "mem", "pbqt", "pebb", "peqt")
WHOLE = [*(f"rvs/mi355x-{module}" for module in MODULES), "transferbench/mi300x-a2a", "transferbench/mi300x-p2p"]
MI300X = {"model": "MI300X", "gpus": 8}
# As TableHelper of TransferBench's src/client/Utilities.hpp draws them.
BOXED = """\
TransferBench v1.69.00
GPU-GFX All-To-All benchmark:
==============================
[268435456 bytes per Transfer] [GFX:8] [1 Read(s) 1 Write(s)] [MemType:uncached GPU] [NIC QueuePairs:0] [#Ranks:1]
┌─────────┬────────────────────────┬────────────┬────────┐
│ SRC\\DST │ GPU 00  GPU 01  GPU 02 │     STotal │ Actual │
├─────────┼────────────────────────┼────────────┼────────┤
│  GPU 00 │    N/A   47.10   46.90 │      94.00 │  93.80 │
│  GPU 01 │  47.00     N/A     N/A │      47.00 │  47.00 │
│  GPU 02 │  46.00   48.00     N/A │      94.00 │  92.00 │
├─────────┼────────────────────────┼────────────┼────────┤
│  RTotal │  93.00   95.10   46.90 │     235.00 │ 232.80 │
└─────────┴────────────────────────┼────────────┼────────┤
                                   │ CPU Timed: │ 201.00 │
                                   └────────────┴────────┘

Average   bandwidth (GPU Timed):   47.000 GB/s
Aggregate bandwidth (GPU Timed):  235.000 GB/s
Aggregate bandwidth (CPU Timed):  201.000 GB/s
"""
CONFIG_TEST = """\
Test 1:
 Executor: GPU 00 |  48.774 GB/s |    1.376 ms |     67108864 bytes | 49.100  GB/s (sum)
     Transfer 00  |  49.100 GB/s |    1.367 ms |     67108864 bytes | G0 -> GPU00:004 -> G0G1
 Aggregate (CPU)  |  45.000 GB/s |    1.491 ms |     67108864 bytes | Overhead: 0.115 ms
"""


def read(name):
    return capture(f"{name}.txt").read_text()


def parser(name):
    return parse_rvs if name.startswith("rvs") else parse_transferbench


def diagnosed(text, expect=None):
    return [(f["status"], f["subject"]) for f in diagnose_text(text, expect)["findings"]]


def action(text):
    (only,) = parse_rvs(text)["actions"]
    return only


@pytest.mark.parametrize("module", MODULES)
def test_a_whole_log_of_rvs_passes_and_lists_its_gpus(module):
    log = parse_rvs(read(f"rvs/mi355x-{module}"))
    assert (log["passed"], log["complete"], log["version"], len(log["gpus"])) == (True, True, "1.6.75", 8)
    assert log["gpus"][4] == {"id": 1590, "bdf": "0000:85:00.0"}
    assert [(each["module"], each["passed"]) for each in log["actions"]] == [(module, True)]


def test_the_figures_of_each_rvs_module_are_read():
    speed = action(read("rvs/mi355x-gst"))
    assert [(gpu["id"], gpu["passed"]) for gpu in speed["gpus"][1:3]] == [(27226, True), (36479, None)]
    assert list(speed["gpus"][0].values()) == [42583, "0000:05:00.0", True, 1063560, 0, "GFLOPS"]
    assert speed["missing"] == [36479, 17010, 1590, 51771]
    assert action(read("rvs/mi355x-babel"))["gpus"][0]["value"] == 6224488.986
    assert min(action(read("rvs/mi355x-mem"))["memory_gb_s"]) == 6392.145508
    assert action(read("rvs/mi355x-pebb"))["links"][1] == {"source": "CPU 1", "target": "0000:05:00.0", "gb_s": 54.034}
    assert [link["gb_s"] for link in action(read("rvs/mi355x-pbqt"))["links"]][4::4] == [59.704, 61.368]


def test_an_rvs_log_with_no_summary_table_gives_results_but_does_not_pass():
    log = parse_rvs(read("rvs/gst-mi300x"))
    assert (log["passed"], log["complete"], log["actions"][0]["passed"]) == (False, False, True)
    assert log["actions"][0]["gpus"][0]["target"] == 1215000


def test_the_a2a_and_p2p_tables_of_transferbench_are_read():
    result = parse_transferbench(read("transferbench/mi300x-a2a"))
    rates = [link["gb_s"] for link in result["links"]]
    assert (len(rates), min(rates), max(rates), result["average_gb_s"]) == (56, 28.583, 43.729, 35.776)
    assert sum(rates) == pytest.approx(result["tables"][0]["aggregate_gb_s"], abs=0.01)
    assert result["links"][7] == {"source": "GPU 1", "target": "GPU 0", "gb_s": 37.858}
    result = parse_transferbench(read("transferbench/mi300x-p2p"))
    assert [(table["name"], len(table["links"]), table["average_gb_s"]) for table in result["tables"]] == [
        ("unidirectional", 90, 48.44),
        ("bidirectional", 90, 46.24),
    ]
    for table in result["tables"]:
        rates = [link["gb_s"] for link in table["links"] if "CPU" not in link["source"] + link["target"]]
        assert sum(rates) / 56 == pytest.approx(table["average_gb_s"], abs=0.02)


def test_box_drawn_tables_and_config_file_tests_of_transferbench_are_read():
    result = parse_transferbench(BOXED)
    assert ([link["gb_s"] for link in result["links"]], result["complete"]) == ([47.1, 46.9, 47, 46, 48], True)
    assert result["tables"][0]["skipped"] == [{"source": "GPU 1", "target": "GPU 2"}]
    forms = [text for name, text in variants(BOXED) if name != "utf-16-no-bom"]  # box characters need a BOM
    assert [text for text in forms if parse_transferbench(text) != result] == []
    assert parse_transferbench(BOXED.replace("┌", CONFIG_TEST + "┌")) == result  # some releases print the details first
    assert diagnosed(BOXED, {"model": "MI355X"}) == [("fail", "GPU 1")]  # on this model, every pair of GPUs has a link
    assert diagnosed(BOXED) == diagnosed(CONFIG_TEST) == [("pass", None)]
    assert parse_transferbench(CONFIG_TEST)["links"] == [{"source": "GPU 0", "target": "GPU 0 and GPU 1", "gb_s": 49.1}]
    assert diagnosed(CONFIG_TEST.replace("49.100", "0.000")) == [("fail", None)]


@pytest.mark.parametrize("name", [*WHOLE, "rvs/gst-mi300x"])
def test_noise_makes_no_difference(name):
    clean = parser(name)(read(name))
    assert [kind for kind, text in variants(read(name)) if parser(name)(text) != clean] == []


@pytest.mark.parametrize("name", WHOLE)
def test_a_capture_that_is_cut_off_is_never_complete_and_invents_nothing(name):
    text = read(name).rstrip()
    whole = parser(name)(text)
    assert whole["complete"]
    for end in (found.start() + back for found in re.finditer("\n|$", text) for back in (0, -1)):
        try:
            part = parser(name)(text[:end])
        except WrongKindError:
            assert text[:end].count("\n") < 3
            continue
        assert end == len(text) or not (part["complete"] or part.get("passed")), text[:end]
        assert all(link in whole["links"] for link in part.get("links", ()))


@pytest.mark.parametrize("name", ["rvs/mi355x-peqt", "rvs/mi355x-pbqt", "transferbench/mi300x-a2a"])
def test_diagnose_neither_passes_nor_fails_what_is_cut_off(name):
    lines = read(name).splitlines()
    assert {diagnosed("\n".join(lines[:end]))[0] for end in range(3, len(lines), 4)} == {("unknown", None)}


@pytest.mark.parametrize(
    ("name", "old", "new", "subject"),
    [
        ("gst", "1068301 Target GFLOPS: 0 met: TRUE", "68301 Target GFLOPS: 99000 met: FALSE", "0000:15:00.0"),
        ("gst", "GFLOPS 1065100", "self-check error 0.25", "0000:15:00.0"),
        ("gst", "[RESULT] [302005.176647]", "[ERROR ] [302005.176647]", None),
        ("gst", "...\n", "", "0000:65:00.0"),
        ("mem", "...\n", "", None),
        ("pbqt", "59.704 GBps", "0.000 GBps", "0000:f5:00.0"),
        ("pbqt", "0000:15:00.0] peers:true", "0000:15:00.0] peers:false", "0000:05:00.0"),
        ("pebb", "54.034 GBps", "0.000 GBps", "0000:05:00.0"),
        ("peqt", "peqt true", "peqt false", None),
        ("peqt", "PASS", "\x1b[31mFAIL\x1b[0m", None),
    ],
)
def test_a_fault_in_a_log_of_rvs_fails_whatever_the_rest_says(name, old, new, subject):
    text = read(f"rvs/mi355x-{name}").replace(old, new)
    assert (parse_rvs(text)["complete"], parse_rvs(text)["passed"], action(text)["passed"]) == (True, False, False)
    assert diagnosed(text)[0] == ("fail", subject)


def test_quiet_interrupted_failed_and_older_rvs_logs_are_read():
    whole = read("rvs/mi355x-pebb")
    assert parse_rvs(whole[whole.index("+==") :])["passed"]  # rvs -q
    assert not parse_rvs(whole[: whole.index("+==")] + whole)["complete"]  # the first of two runs broke off
    assert not parse_rvs(whole + "[RESULT] [ 9.5 ] Action name :next")["complete"]
    assert diagnosed(whole.replace("54.034 GBps", "(not measured)")) == [("fail", "0000:05:00.0")]
    assert diagnosed(whole, {"gpus": 9}) == diagnosed("RVS-ERROR [CLI] x.conf file is missing.") == [("fail", None)]
    old = "[RESULT] [ 1.5 ] [a] gst 7 GFLOPS 10.500000 Target stress : 20.000000 met :FALSE\n"
    assert action(old + old.replace("FALSE", "TRUE"))["gpus"][0]["passed"] is False
    babel = re.sub(r"(?m)^42583 +|\.\.\.\n", "", read("rvs/mi355x-babel"))  # up to ROCm 7.2, rows name no GPU
    assert len(action(babel)["missing"]) == 7


@pytest.mark.parametrize(
    ("name", "old", "new", "expect", "found"),
    [
        ("a2a", "", "", MI300X, ("pass", None)),
        ("p2p", "", "", MI300X, ("pass", None)),
        ("a2a", "28.583", "0.000", {}, ("fail", "GPU 3")),
        ("a2a", "28.583", "-nan", {}, ("fail", "GPU 3")),
        ("a2a", "28.583", "18.000", {}, ("warn", "GPU 3")),
        ("a2a", "28.583", "18.000", MI300X, ("fail", "GPU 3")),
        ("a2a", "35.776", "32.800", MI300X, ("fail", None)),
        ("a2a", "GPU 05 29.553", "", {}, ("unknown", None)),
        ("a2a", "", "", {"gpus": 9}, ("fail", None)),
        ("p2p", "47.47", "N/A", {}, ("fail", "GPU 0")),
        ("p2p", "42.33", "N/A", {}, ("pass", None)),  # a NUMA node with no processor
        ("p2p", "42.33", "0.00", {}, ("fail", "GPU 1")),
        ("p2p", "Bidirectional", "[ERROR] Unexpected mismatch at index 4", {}, ("fail", None)),
    ],
)
def test_diagnose_judges_each_path_of_transferbench(name, old, new, expect, found):
    assert diagnosed(read(f"transferbench/mi300x-{name}").replace(old, new), expect) == [found]


def test_a_gpu_whose_paths_are_all_slow_is_named_once():
    text = re.sub(
        r"(?m)^GPU 03 .*", lambda row: re.sub(r"\d\d\.\d+", "9.000", row[0]), read("transferbench/mi300x-a2a")
    )
    assert diagnosed(text, MI300X) == [("fail", "GPU 3")]


@pytest.mark.parametrize("parse", [parse_rvs, parse_transferbench])
def test_text_of_another_kind_is_refused(parse):
    for text in ("", "Test 1:\n[ERROR] no\n", read("agfhc/recipe-info"), "[ 1.500000] amdgpu: GPU reset begin!"):
        with pytest.raises(WrongKindError, match="Pass what"):
            parse(text)

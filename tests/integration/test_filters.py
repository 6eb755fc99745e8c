"""The filters in a real play, fed by the file lookup."""

import json

import yaml

from tests.support.ansible import CHECKOUT, ansible
from tests.support.tool_output import amd_smi_table, rocm_smi_table, rocminfo_agents

CASES = {
    "parse_amd_smi": (amd_smi_table(2), "length == 2"),
    "parse_rocm_smi": (rocm_smi_table([0, 1, 0]), "length == 2"),
    "parse_rocminfo": (rocminfo_agents([(256, 304, 1024)]), "map(attribute='gfx') | list == ['gfx942']"),
    "parse_perftest": (
        "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n8 5 1.0 1.0 1.0\n",
        "dict2items | map(attribute='value') | first | length == 1",
    ),
    "parse_kernel_log(now=1767614400, utc_offset_s=3600)": (
        "Jan  5 13:00:00 n1 kernel: amdgpu 0000:05:00.0: amdgpu: GPU reset begin!\n",
        "map(attribute='timestamp') | list == [1767614400]",
    ),
    "parse_training_log": (
        "[rank0]: step: 1  loss: 2.5  tps: 10,050\n[rank1]: step: 2  loss: nan\n",
        "dict2items | selectattr('key', 'eq', 'nan_steps') | map(attribute='value') | list == [[2]]",
    ),
    "parse_rvs": (
        "[RESULT] [ 1.5 ] [power] [GPU::  1590] pass: FALSE\n",
        "dict2items | selectattr('key', 'eq', 'passed') | map(attribute='value') | list == [false]",
    ),
    "parse_transferbench": (
        "│ SRC\\DST │ GPU 00 GPU 01 │ STotal │\n│ GPU 00 │ N/A 46.50 │ 46.50 │\n",
        "dict2items | map(attribute='value') | first == [{'source': 'GPU 0', 'target': 'GPU 1', 'gb_s': 46.5}]",
    ),
    "explain": ("hipErrorNoBinaryForGpu {{ 1 / 0 }}\n", "map(attribute='id') | list == ['no_code_for_gpu']"),
}


def test_each_filter_reads_a_file_from_windows_and_names_bad_input(tmp_path):
    tasks = []
    for number, (call, (text, claim)) in enumerate(CASES.items()):
        (tmp_path / f"{number}.txt").write_text(text, encoding="utf-16", newline="\r\n")
        tasks.append({"assert": {"that": f"lookup('file', '{number}.txt') | gpuops.rocm.{call} | {claim}"}})
    for value in ("'hello'", "{'stdout': ''}", "misspelt"):
        tasks.append({"debug": {"msg": f"{{{{ {value} | gpuops.rocm.parse_amd_smi }}}}"}, "ignore_errors": True})
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    done = ansible("ansible-playbook", tmp_path / "play.yml")
    assert done.returncode == 0, done.stdout
    output = " ".join(done.stdout.split())
    for message in ("not a list of GPUs from amd-smi", "got a mapping", "'misspelt' is undefined"):
        assert message in output


def test_each_filter_has_documentation():
    names = [f"gpuops.rocm.{path.stem}" for path in (CHECKOUT / "plugins" / "filter").glob("*.yml")]
    documented = json.loads(ansible("ansible-doc", "--json", "-t", "filter", *names).stdout)
    assert sorted(name for name, page in documented.items() if page["examples"] and page["return"]) == sorted(names)

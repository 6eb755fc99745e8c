"""Our flags, config paths, floors and wordings, against clones of RVS, TransferBench and AMD's guide.

RVS_SOURCE, TRANSFERBENCH_SOURCE and GUIDE_SOURCE are their paths. docs/development.md has the command.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup import acceptance_tools
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import repositories
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.gpus import MODELS
from ansible_collections.gpuops.rocm.plugins.module_utils._measure.vendor import guide, steps
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.rvs import action_names

from tests.support import vendor

STEPS = [(model.name, step) for model in MODELS for step in guide.for_model(model.name)]
NO_CONFIG = {("MI300A", "rvs_gst"), *((m, f"rvs_{s}") for m in ("MI100", "MI250") for s in ("gst", "iet", "pebb"))}
WORDINGS = {
    "rvs/src": ["Action name :", "ROCm Validation Suite (version "],
    "src": ['"RVS-ERROR"', '"RESULT", "ERROR "'],
    "gst.so": ['"Target GFLOPS:"', '" met: "', '"[GPU:: "', '"self-check error"'],
    "iet.so": ['"Power(W) "', 'IET_PASS_KEY + ": "'],
    "mem.so": [*(f'"Test {number} : PASS' for number in range(1, 12)), '" bandwidth = "', '"=============== "'],
    "pebb.so": ['"] pcie-bandwidth ["', '[CPU:: "', '" h2d::"', '"%.3f GBps"', '"(not measured)"'],
    "pbqt.so": ['"] p2p-bandwidth["', " peers:true", " peers:false", '" bidirectional: "', '"%.3f GBps"'],
}


def clone(name):
    assert os.environ.get(name), f"Set {name} to the path of a clone."
    return Path(os.environ[name])


def sources(top, folder):
    return "".join(path.read_text(errors="replace") for path in (top / folder).rglob("*.[ch]pp"))


def test_rvs_takes_our_flags_and_keeps_its_configs_where_we_look():
    top = clone("RVS_SOURCE")
    assert {"-c", "-g"} <= set(re.findall(r'grammar.insert\(gpair\("([^"]+)"', sources(top, "rvs/src")))
    assert '"../share/rocm-validation-suite/conf/" + plaftorm_name + "/levels/rvs_level_"' in sources(top, "rvs/src")
    assert set(re.findall(r'\{(0x\w+), "\w+-HF"\}', sources(top, "src"))) == set(steps._HIGH_FREQUENCY)


def test_each_config_exists_or_is_known_not_to_and_we_read_its_actions():
    configs, absent = clone("RVS_SOURCE") / "rvs/conf", set()
    for model, step in (each for each in STEPS if each[1].tool == "rvs"):
        for folder in ("MI350P-450W", "MI350P-600W") if model == "MI350P" else [model]:
            if not any((configs / name.replace(guide.OWN_FOLDER, folder)).is_file() for name in step.arguments):
                absent.add((model, step.id))
    assert absent == NO_CONFIG
    assert [name for name in vendor.CONFIGS if not (configs / name).is_file()] == []
    ours = {Path(name).name for _model, step in STEPS for name in step.arguments}
    for path in (path for path in configs.rglob("*.conf") if path.name in ours):
        assert action_names(path.read_text()) == [each["name"] for each in yaml.safe_load(path.read_text())["actions"]]


@pytest.mark.parametrize("release", ["rocm-6.4.1", "rocm-7.0.1", "rocm-7.2.4", "HEAD"])
def test_rvs_prints_what_we_read(release):
    def has(words, folder):
        argv = ["git", "-C", clone("RVS_SOURCE"), "grep", "-qF", "-e", words, release, "--", folder]
        return subprocess.run(argv, check=False).returncode == 0

    assert [words for folder, listed in WORDINGS.items() for words in listed if not has(words, folder)] == []
    assert has('" - GPU["', "*.cpp")
    assert has("(RVS) Summary", "rvs/src") == (release in ("rocm-7.2.4", "HEAD"))


def test_transferbench_has_our_presets_tests_and_wordings():
    top = clone("TRANSFERBENCH_SOURCE")
    example = (top / "examples" / guide.EXAMPLE).read_text().splitlines()
    assert tuple(line for line in example if line.strip() and line[0] != "#") == guide.EXAMPLE_TESTS
    wanted = ['"a2a"', '"p2p"', "TransferBench v", "PCIe Bus ID", "STotal", r"SRC+EXE\\DST", "Averages (During %s):"]
    wanted += ["Average   bandwidth (GPU Timed)", "Aggregate bandwidth (CPU Timed)", "Aggregate (CPU)", "Test %d:"]
    assert [words for words in wanted if words not in sources(top, "src")] == []


def test_the_packages_have_these_names():
    rvs = clone("RVS_SOURCE")
    assert 'CPACK_PACKAGE_NAME "rocm-validation-suite"' in (rvs / "CMakeLists.txt").read_text()
    page = (rvs / "docs/install/installation.rst").read_text()
    assert f"apt install {acceptance_tools.package_names('7.14.0', 'debian')['rvs']}\n" in page
    for family in ("debian", "rhel"):
        location = repositories.rvs(repositories.Platform(family, "", "", ""), "7.14.0")
        assert f"{location.site}/{location.path}/" in page and f"{location.site}/{location.key_path}" in page
    assert "COMPONENT devel" in (clone("TRANSFERBENCH_SOURCE") / "CMakeLists.txt").read_text()


def test_the_required_steps_are_those_of_each_models_page_with_its_floors():
    for page in (clone("GUIDE_SOURCE") / "docs/gpus").glob("*.md"):
        model, text = page.stem.upper(), page.read_text()
        asked = re.findall(r"`(?:rvs -c \$\{RVS_CONF\}/|TransferBench |\S+/agfhc )(.+?)(?: -[lo] \S+)?`", text)
        required = [step for step in guide.for_model(model) if step.required]
        ours = [" ".join(step.arguments[: 1 if step.tool == "rvs" else None]) for step in required]
        assert [each.replace(guide.OWN_FOLDER, model) for each in ours] == asked, model
        for step in (step for step in required if step.tool == "transferbench"):
            assert [floor for floor in step.floors.values() if f"≥ {floor:g} " not in text] == [], model

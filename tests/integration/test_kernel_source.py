"""Our assumptions about Linux, checked against the source of Debian's newest kernel."""

import json
import re
import struct
import subprocess

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog import rdma
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe import dcb
from ansible_collections.gpuops.rocm.plugins.module_utils._parse import gpu_metrics
from ansible_collections.gpuops.rocm.plugins.module_utils._parse.kernel_log import MESSAGES

from tests.lab.system import call, install_packages
from tests.sim import metrics
from tests.support import debian
from tests.support.captures import capture

HEADER = "drivers/gpu/drm/amd/include/kgd_pp_interface.h"
COUNTERS = ["drivers/infiniband/core/sysfs.c", "drivers/infiniband/hw/mlx5/counters.c", "net/core/net-sysfs.c"]
COUNTERS += ["drivers/infiniband/hw/bnxt_re/hw_counters.c"]
IN_LINUX = [message for message in MESSAGES if message.source.endswith(".c")]
# Wordings that contain a value, and their format strings in the source.
FORMATS = {
    "GPU reset begin": "GPU %s begin!. Source",
    "exceeds 90% of threshold": "exceeds 90%% of threshold",
    "device wedged, but": "device wedged, %s",
    "vmid:0 pasid:0": "vmid:%u pasid:%u",
    "expect performance decrease. PPT.": "expect performance decrease. %s.",
    "Out of memory: Kill": "%s: Killed process",
}
FIELDS = {
    "flags": "indep_throttle_status",
    "counters": "accumulation_counter",
    "width": "xgmi_link_width",
    "speed": "xgmi_link_speed",
    "links": "xgmi_link_status",
    "pcie_width": "pcie_link_width",
    "pcie_speed": "pcie_link_speed",
    **dict(zip(gpu_metrics.PCIE_ERRORS, metrics.PCIE_COUNTS, strict=True)),
}


def _make(suite, build):
    (meta,) = suite.download("linux-source")
    name = re.search(r"linux-source-[\d.]+", call("dpkg-deb", "--field", meta, "Depends"))[0]
    (package,) = (path for path in suite.download(name) if path != meta)
    members = [f"{name}/{path}" for path in {HEADER, *COUNTERS, *(message.source for message in IN_LINUX)}]
    script = 'dpkg-deb --fsys-tarfile "$0" | tar -xO --wildcards "*/linux-source-*.tar.xz" | tar -xJ "$@"'
    call("sh", "-c", script, package, "--strip-components=1", "-C", build, *members, timeout=900)


@pytest.fixture(scope="module")
def source():
    install_packages({"gcc": "gcc", "xz": "xz-utils"})
    return debian.made("linux-source", _make, [("sid",), ("testing",)])


def assert_claims_compile(head, claims):
    code = head + "".join(f'\n_Static_assert({claim}, "");' for claim in claims)
    done = subprocess.run(["gcc", "-fsyntax-only", "-xc", "-"], input=code, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr


def test_the_gpu_metrics_layouts_match_the_drivers_header(source):
    text = (source / HEADER).read_text()
    head = [
        "#include <stddef.h>",
        "#include <stdint.h>",
        *re.findall(r"(?m)^#define (?:NUM_|MAX_|AMDGPU_METRICS).*\w$", text),
    ]
    names = r"struct (?:metrics_table_header|amdgpu_xcp_metrics\w*|gpu_metrics_v1_[1-8])|enum amdgpu_metrics_attr_\w+"
    head += re.findall(rf"(?ms)^(?:{names}) {{.*?^}};", text)
    claims = []
    for revision, (size, offsets) in gpu_metrics.LAYOUTS.items():
        kind = f"struct gpu_metrics_v1_{revision}"
        claims += [f"sizeof({kind}) == {size}", *(f"offsetof({kind}, {FIELDS[f]}) == {n}" for f, n in offsets.items())]
    for revision, (size, fields) in metrics.LAYOUTS.items():
        kind = f"struct gpu_metrics_v1_{revision}"
        claims.append(f"sizeof({kind}) == {size}")
        for name, (offset, form) in fields.items():
            claims += [
                f"offsetof({kind}, {name}) == {offset}",
                f"sizeof((({kind} *)0)->{name}) == {struct.calcsize(form)}",
            ]
    claims += [f"AMDGPU_METRICS_ATTR_ID_{name.upper()} == {number}" for name, (number, _) in metrics.ATTRIBUTES.items()]
    claims += ["AMDGPU_METRICS_ATTR_TYPE_SHIFT == 20", "AMDGPU_METRICS_ATTR_ID_SHIFT == 10"]
    claims += ["AMDGPU_METRICS_TYPE_U16 == 2", "AMDGPU_METRICS_TYPE_U32 == 4", "AMDGPU_METRICS_TYPE_U64 == 6"]
    assert_claims_compile("\n".join(head), claims)


@pytest.mark.usefixtures("source")
def test_the_dcb_constants_match_the_kernels_headers():
    numbers = [f"{name} == {value}" for name, value in vars(dcb).items() if name.isupper() and isinstance(value, int)]
    places = ["offsetof(struct ieee_pfc, pfc_en) == 1", "offsetof(struct dcb_app, protocol) == 2"]
    size = f"sizeof(struct nlmsghdr) + sizeof(struct dcbmsg) == {struct.calcsize(dcb.HEADER)}"
    assert_claims_compile(
        "#include <stddef.h>\n#include <linux/rtnetlink.h>\n#include <linux/dcbnl.h>", [*numbers, *places, size]
    )


def test_each_log_message_is_in_its_source_file(source):
    def is_there(message):
        text = re.sub(r'"\s+"', "", (source / message.source).read_text())
        return any(FORMATS.get(literal, literal).strip(" (:") in text for literal, _pattern in message.wordings)

    assert [(message.kind, message.source) for message in IN_LINUX if not is_there(message)] == []


def test_each_rdma_counter_exists_in_a_driver(source):
    text = "".join((source / path).read_text() for path in COUNTERS)
    names = [*rdma.LINK_DROPS, *rdma.WIRE_ERRORS, *rdma.ADAPTER_ERRORS, *rdma.LOST_PACKETS]
    ionic_counters = json.loads(capture("rdma/ionic-counters.json").read_text())[0]
    assert [name for name in names if name not in text and name not in ionic_counters] == []

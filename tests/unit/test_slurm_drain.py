"""Which nodes are drained and resumed. tests/integration/test_slurm_admin.py shows the same under real Slurm."""

import shutil

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Node, Scontrol
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import drain, health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import stored
from hypothesis import given
from hypothesis import strategies as st

from tests.sim import write_node
from tests.support import fleet, ledger
from tests.support.nodes import check

OURS = "gpuops: pcie.link: x8"


def node(name, state="idle", reason=None, gpus=8):
    return Node(name, f"10.0.0.{name[1:]}", name, state.split("+"), reason, [], [], {"": gpus} if gpus else {})


def nodes(*special, count=8):
    return {each.name: each for each in [*(node(f"n{number}") for number in range(count)), *special]}


def host(*findings, level="quick", hidden=0, labels=(), blame="node", **options):
    """Each finding is a check, a status, and maybe a subject and a summary. The node is blamed for all but images."""
    keys, defaults = ("check", "status", "subject", "summary"), (None, None, None, "It is bad.")
    found = [dict(zip(keys, (*each, *defaults[len(each) :]))) for each in findings]
    for finding in found if blame else ():
        finding["blame"] = "setup" if finding["check"] == "container.image" else blame
    fit = all(finding["status"] != "fail" for finding in found)
    entry = {"facts": {"hidden_kfd_nodes": hidden}, "labels": labels, "findings": found, "fit": fit}
    return health.of(stored.hosts({"level": level, "hosts": {"n1": entry}})["n1"], **options)


SICK, WELL = host(("pcie.link", "fail")), host(("pcie.link", "pass"))


def kinds(known, share=0.25, **hosts):
    return {move.node: move.kind for move in drain.plan(known, hosts, share)}


def test_the_reason_has_every_failing_check_and_the_first_finding_as_one_line():
    sick = host(("gpu.ras", "fail", "a", 'Two\n"errors"\0.'), ("gpu.thermal", "warn"), ("pcie.link", "fail"))
    (move,) = drain.plan(nodes(), {"n1": sick}, 0.25)
    assert move == ("drain", "n1", "gpuops: gpu.ras,pcie.link: Two 'errors' .")
    assert drain.drained_for(node("n1", "idle+drain", move.text)) == ["gpu.ras", "pcie.link"]


@pytest.mark.parametrize(
    "findings",
    [
        [("host.reachable", "unknown")],
        [("compute.exact", "unknown")],
        [("container.image", "fail")],
        [("gpu.idle", "fail")],
        [("gpu.access", "fail", "ada")],
        [("rdma.memlock", "fail", "login"), ("rdma.memlock", "fail", "job")],
        [("torch.build", "fail"), ("compute.exact", "fail")],
        [("fabric.link", "fail", "n1 <-> n2"), ("rdma.bandwidth", "fail", "mlx5_0:1 n1 <-> n2")],
        [("rccl.correct", "fail", "fabric"), ("cluster.shared_fs", "fail", "/shared")],
        [("fabric.node", "fail", None, "The node dropped out of the checks across nodes: SSH failed.")],
    ],
    ids=lambda findings: findings[0][0],
)
def test_in_a_report_without_blame_a_failure_that_may_be_the_runs_drains_nothing(findings):
    assert kinds(nodes(), n1=host(*findings, blame=None)) == {}


@pytest.mark.parametrize(
    "finding",
    [("gpu.access", "fail"), ("rdma.memlock", "fail", "slurmd"), ("rdma.ports", "fail")],
)
def test_in_a_report_without_blame_the_nodes_own_fault_drains_it(finding):
    assert kinds(nodes(), n1=host(finding, blame=None)) == {"n1": "drain"}


@pytest.mark.parametrize("blame", ["node", "link", "setup", "job", "shared"])
def test_the_blame_decides_and_the_wording_does_not(blame):
    sick = host(("rdma.ports", "fail", "a <-> b", "NCCL_IB_HCA dropped out."), blame=blame)
    assert kinds(nodes(), n1=sick) == ({"n1": "drain"} if blame == "node" else {})


def health_of(root, **arguments):
    result = check(root, **arguments)
    assert result["verdict"] == "fail"
    return health.of(fleet.report([result])["hosts"]["n1"])


def test_an_adapter_that_has_vanished_drains_its_node(tmp_path):
    root = write_node(tmp_path)
    (root / "etc/gpuops").mkdir()
    (root / "etc/gpuops/fabric.env").write_text(f"NCCL_IB_HCA=={','.join(f'mlx5_{n}' for n in range(8))}\n")
    shutil.rmtree(root / "sys/class/infiniband/mlx5_3")
    assert list(health_of(root)["faults"]) == ["rdma.ports"]


@pytest.mark.parametrize("fault", ["hca_misspelt", "gpu_busy"])
def test_a_misspelt_adapter_or_a_job_drains_nothing(tmp_path, fault):
    assert health_of(write_node(tmp_path, faults=fault))["faults"] == {}


def test_a_bundle_neither_drains_nor_resumes_a_node():
    past = [host(("pcie.link", status), labels=["bundle"]) for status in ("fail", "pass")]
    assert kinds(nodes(node("n2", "idle+drain", OURS)), n1=past[0], n2=past[1]) == {}


@pytest.mark.parametrize(
    ("state", "reason", "result", "expected"),
    [
        ("idle+drain", OURS, WELL, "resume"),
        ("mixed+drain", OURS, host(("pcie.link", "warn")), "resume"),
        ("idle+drain", OURS, SICK, None),
        ("idle+drain", OURS, host(("gpu.ras", "fail")), "reword"),
        ("idle+drain", OURS, host(("pcie.link", "pass"), ("container.image", "fail")), None),
        ("idle+drain", OURS, host(("gpu.ras", "pass")), "leave"),
        ("idle+drain", OURS, host(("pcie.link", "unknown"), ("gpu.ras", "pass")), "leave"),
        ("idle+drain", OURS, host(("pcie.link", "pass"), hidden=6), None),
        ("down+drain", OURS, WELL, "leave"),
        ("idle+drain+reboot_requested", f"{OURS} : Reboot ASAP", WELL, "leave"),
        ("idle+drain", "new fans", WELL, None),
        ("idle+drain", f"keep out; was {OURS}", WELL, None),
        ("idle+drain", "new fans", SICK, "leave"),
        ("down+not_responding", "Not responding", SICK, "leave"),
        ("idle+drain", "gpuops: gpu.count: 7", host(("gpu.count", "warn"), ("gpu.ras", "pass")), "leave"),
        ("idle+drain", "gpuops: link.peer: x", host(("link.peer", "pass"), level="standard"), "resume"),
        ("idle+drain", "gpuops: link.peer: x", host(("link.peer", "pass"), all_devices=False), None),
        ("idle+drain", "gpuops: link.peer@burn_in: x", host(("link.peer", "pass"), level="standard"), "leave"),
        ("idle+drain", "gpuops: link.peer@burn_in: x", host(("link.peer", "pass"), level="burn_in"), "resume"),
    ],
)
def test_an_out_of_service_node_is_resumed_only_if_we_drained_it_and_its_checks_pass(state, reason, result, expected):
    assert kinds(nodes(node("n1", state, reason)), n1=result).get("n1") == expected


def test_a_new_reason_keeps_the_checks_that_are_not_cleared_yet():
    known = nodes(node("n1", "idle+drain", "gpuops: compute.exact: wrong"))
    assert drain.plan(known, {"n1": SICK}, 0.25)[0].text == "gpuops: pcie.link,compute.exact: It is bad."


def test_the_share_counts_our_drains_among_all_gpu_nodes():
    known = nodes(
        node("n0", "idle+drain", OURS), node("n7", "idle+drain", "fans"), node("c1", gpus=0), node("c2", gpus=0)
    )
    assert kinds(known, 0.3, n1=SICK, n2=SICK) == {"n1": "drain", "n2": "leave"}
    assert kinds(known, 0.3, n1=SICK, n2=SICK, n0=WELL) == {"n0": "resume", "n1": "drain", "n2": "drain"}
    assert kinds(known, 0, n1=SICK) == {"n1": "leave"}


def test_a_fault_of_most_nodes_drains_none_but_another_fault_still_does(tmp_path):
    hosts = {f"n{number}": ledger.node(str(number), "link_x8") for number in range(7)}
    report = ledger.Gate(tmp_path).run(**hosts, n7=ledger.node("7", "link_x8", "ras_uncorrectable"))
    moves = kinds(nodes(), **{name: health.of(entry) for name, entry in report["hosts"].items()})
    assert [name for name, kind in moves.items() if kind != "leave"] == ["n7"]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([SICK, WELL])), min_size=1, max_size=30), st.floats(0, 1))
def test_no_plan_adds_a_drain_beyond_the_share(rows, share):
    known = {f"n{n}": node(f"n{n}", *(("idle+drain", OURS) if out else ())) for n, (out, _own) in enumerate(rows)}
    moves = list(kinds(known, share, **{f"n{n}": own for n, (_out, own) in enumerate(rows)}).values())
    after = sum(out for out, _own in rows) - moves.count("resume") + moves.count("drain")
    assert "drain" not in moves or after <= share * len(rows) + 1e-6


def test_hosts_are_found_by_address_or_short_name():
    hosts = {"10.0.0.1": SICK, "n2.example.org": SICK, "stranger": SICK}
    assert kinds(nodes(), 1, **hosts) == {"n1": "drain", "n2": "drain", "stranger": "leave"}


class Crowded(Scontrol):
    """A Slurm in which another run drains a node just as we drain ours."""

    def __init__(self):
        self.known = nodes(count=4)

    def nodes(self, *_name):
        return dict(self.known)

    def run(self, _update, name, state, reason=""):
        name = name.removeprefix("NodeName=")
        self.known[name] = node(name, "idle+drain", reason[7:]) if state == "State=DRAIN" else node(name)
        self.known["n3"] = node("n3", "idle+drain", OURS)


def test_a_drain_is_undone_if_a_concurrent_run_has_used_up_the_share():
    slurm = Crowded()
    (move,) = drain.act(slurm, slurm.nodes(), drain.plan(slurm.nodes(), {"n1": SICK}, 0.25), 0.25)
    assert (move.kind, [name for name, each in slurm.known.items() if each.reason]) == ("leave", ["n3"])


def test_a_reason_that_a_person_has_just_set_stays():
    slurm, seen = Crowded(), nodes(node("n1", "idle+drain", OURS))
    slurm.known["n1"] = node("n1", "idle+drain", "fans")
    drain.act(slurm, seen, drain.plan(seen, {"n1": WELL}, 0.25), 0.25)
    assert slurm.known["n1"].reason == "fans"


def test_a_share_is_read_as_a_fraction_or_a_percentage():
    assert {drain.read_share(value, "x") for value in (0.1, "0.1", ".1", "10%", " 10 % ")} == {0.1}
    for value in (10, "101%", -0.1, True, "nan", "a tenth"):
        with pytest.raises(InputError, match="Give a share"):
            drain.read_share(value, "x")

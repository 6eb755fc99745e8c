"""A sick node is unfit in every view, a healthy one is fit, and the printed command leads from one to the other."""

import os
import shlex
import stat
from datetime import UTC, datetime, timedelta

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._base.findings import by_hand, fail, ok, unknown
from ansible_collections.gpuops.rocm.plugins.module_utils._scheduler.scontrol import Node
from ansible_collections.gpuops.rocm.plugins.module_utils._slurm import drain, health
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger import disk
from ansible_collections.gpuops.rocm.plugins.plugin_utils._ledger.counters import Counters
from ansible_collections.gpuops.rocm.plugins.plugin_utils._report import folder, html, summary
from ansible_collections.gpuops.rocm.plugins.plugin_utils._status import output, view

from tests.sim import write_node
from tests.sim.faults import TIMEOUT
from tests.support import fleet
from tests.support.fortnight import world
from tests.support.ledger import DAY, HOUR, LAST, UNREACHED, loaded, node
from tests.support.nodes import check, named
from tests.support.repair import Repair

RAS, HANG = "ras_uncorrectable", "log_timeout"
SCRATCH = [{"id": "site.scratch", "command": "true"}]


@pytest.fixture
def gate(tmp_path):
    return Repair(tmp_path)


def status(gate):
    return view.build(gate.folder, dict.fromkeys(gate.names["cluster"], "cluster"), 0, gate.now, fleet.start)


def is_fit(gate, name="n1", **arguments):
    """Run the gate and return whether the host is fit. Asserts that fit.txt and status agree."""
    report = gate.run(**arguments)
    gate.report, fit = report, report["hosts"][name]["fit"]
    assert (name in folder.lists(report)["fit.txt"].split()) == fit
    assert [each["state"] for each in status(gate)["nodes"] if each["name"] == name] == ["fit" if fit else "unfit"]
    return fit


def summary_text(gate):
    return " ".join(summary.render(gate.report, "", "").split())


def changed(stages, serial=None, **findings):
    for gpu in stages["node"]["facts"]["gpus"] if serial else ():
        gpu["serial"] = serial if gpu["bdf"] == LAST else gpu["serial"]
    stages["node"]["findings"] += [{**finding, "check": check_id} for check_id, finding in findings.items()]
    return stages


def with_rail(name, peer, slow=False):
    machine = world.Machine(name, sick={"rail"} if slow else set())
    return {**loaded(node(name, profile=world.PROFILE)), "fabric": world.rails(machine, peer)}


def flapping(drops, level=lambda stages: stages):
    machine = world.Machine("a", world.Gpu("a-f5-37"), events={"flap": (drops, 0)})
    return level({"node": world.reading(machine, 0)})


def slurm(report, reason=None):
    """The drain or resume actions planned for n1."""
    nodes = {"n1": Node("n1", "n1", "n1", ["idle", *["drain"] * bool(reason)], reason, [], [], {"": 8})}
    return [(move.kind, move.text) for move in drain.plan(nodes, {"n1": health.of(report["hosts"]["n1"])}, 1)]


def test_a_slow_gpu_is_unfit_at_every_level_until_it_is_fast_again(gate):
    assert not is_fit(gate, n1=loaded(node("a"), tflops=500))
    assert not is_fit(gate, n1=node("a"), after=30 * DAY)
    assert "fleet.outlier failed on 2027-01-01 01:00 UTC, and has not passed since" in summary_text(gate)
    assert "n1: ansible-playbook validate.yml -i cluster -l n1 -e rocm_level=standard" in summary_text(gate)
    assert "-l n1 -e rocm_level=standard</code>" in html.render(gate.report)
    assert is_fit(gate, n1=loaded(node("a")))


def test_a_fault_that_only_root_can_read_gets_a_command_with_root(gate):
    def with_qos(finding):
        return changed(node("a"), **{"rdma.qos": finding})

    assert not is_fit(gate, n1=with_qos(fail(None, "Its jobs miss the class.", fix=by_hand("node", "Set it."))))
    assert "ansible_become" not in summary_text(gate)
    assert not is_fit(gate, n1=with_qos(unknown(None, "It was not read.", fix=by_hand("setup", "Run with --become."))))
    assert "ansible_become=true" in summary_text(gate)
    assert is_fit(gate, n1=with_qos(ok(None, "It is lossless.")))


def test_a_slow_rail_closes_only_in_a_run_with_a_partner_and_the_command_names_one(gate):
    assert not is_fit(gate, n1=with_rail("a", "n2", slow=True), n2=with_rail("b", "n1"), n3=with_rail("c", "n2"))
    assert "-l n1,n2 -e rocm_level=standard" in summary_text(gate)
    assert "-l n1,n2 -e rocm_level=standard" in output.text(status(gate))
    alone = {"kind": "fabric", "level": "standard", "findings": [], "parts": [], "not_run": "no second node"}
    assert not is_fit(gate, n1={**loaded(node("a", profile=world.PROFILE)), "fabric": alone})
    assert "The tests across nodes did not run, since no second node: n1" in summary_text(gate)
    assert is_fit(gate, n1=with_rail("a", "n2"), n2=with_rail("b", "n1"))


def test_a_link_fault_closes_only_by_a_pass_between_its_two_nodes_and_is_ignored_without_fabric_checks(gate):
    def paired(name, peer, finding):
        across = {"findings": [{**finding, "check": "fabric.link"}], "measurements": {"pairs": [{"peer": peer}]}}
        return {**loaded(node(name)), "fabric": across}

    bad = fail("n1 <-> n3", "It is slow.", fix=by_hand("link", "Check the switch."))
    gate.run(n2=loaded(node("b")))
    assert not is_fit(gate, n1=paired("a", "n3", bad), n3=paired("c", "n1", bad))
    assert ("-l n1,n3 " in summary_text(gate), slurm(gate.report)) == (True, [])
    assert not is_fit(gate, n1=paired("a", "n2", ok(None, "Fine.")))
    assert is_fit(gate, n1=node("a"), variables={"fabric_checks": False})
    assert is_fit(gate, n1=paired("a", "n3", ok(None, "Fine.")))


def test_wrong_products_close_only_when_that_gpu_passes_the_native_kernels(gate):
    assert not is_fit(gate, n1=loaded(node("a"), wrong=True))
    assert not is_fit(gate, n1=node("a", boot=2))
    rebooted = node("a", boot=2)
    hidden = {**rebooted, **world.kernels(world.Machine("a"), rebooted["node"], hidden=True)}
    assert not is_fit(gate, n1=hidden, variables={"validate_devices": "0,1", "validate_skip": "compute.*,rccl.*"})
    command = shlex.split(gate.report["hosts"]["n1"]["findings"][-1]["fault"]["command"])
    assert command[-1] == '{"rocm_level": "standard", "validate_skip": ["rccl.*"], "validate_devices": []}'
    under_torch = loaded(node("a", boot=2))
    under_torch["kernels"]["ran_with"] = {"backend": "torch"}
    assert not is_fit(gate, n1=under_torch), "torch does not reach every compute unit"
    assert is_fit(gate, n1=loaded(node("a", boot=2)))


def test_a_burn_in_failure_needs_a_burn_in(gate):
    def burnt(wrong):
        stages = loaded(node("a"), wrong)
        return {"node": stages["node"], "kernels": {**stages["kernels"], "arguments": {"level": "burn_in"}}}

    assert not is_fit(gate, n1=burnt(wrong=True))
    assert not is_fit(gate, n1=loaded(node("a")))
    assert "-e rocm_level=burn_in" in summary_text(gate)
    assert is_fit(gate, n1=burnt(wrong=False))


def test_a_result_from_before_a_gpu_was_replaced_does_not_count(gate):
    before = fleet.host_run("n1", {}, loaded(node("a"))).tests
    assert not is_fit(gate, n1={**changed(node("a", boot=2), "a-new-gpu"), **before})
    assert "a GPU has been replaced since" in summary_text(gate)


@pytest.mark.parametrize("way", ["a new GPU", "clear"])
def test_a_ticket_stays_open_through_a_reboot_and_a_pass(gate, way):
    assert gate.plan(n1=node("a", RAS)) == {"n1": ("ticket", "")}
    gate.finish()
    assert not is_fit(gate, n1=loaded(node("a", boot=2)), variables={"validate_mended": "n1"})
    assert "It closes when the GPU is replaced" in summary_text(gate)
    assert gate.plan(n1=node("a", boot=2)) == {"n1": ("leave", "")}
    serial = "a-new-gpu" if way == "a new GPU" else gate.amend("n1", "clear") and None
    assert gate.plan(n1=changed(node("a", boot=3), serial)) == {"n1": ("prove", "")}
    assert gate.finish(n1=loaded(changed(node("a", boot=3), serial))) == {"n1": "mended"}
    assert is_fit(gate, n1=changed(node("a", boot=3), serial))


def test_repair_tests_the_replacement_for_a_gpu_with_wrong_products(gate):
    gate.run(n1=loaded(node("a"), wrong=True))
    assert gate.plan(n1=changed(node("a", boot=2), "a-new-gpu")) == {"n1": ("prove", "")}
    assert gate.finish(n1=loaded(changed(node("a", boot=2), "a-new-gpu"))) == {"n1": "mended"}


def test_repair_tests_a_repaired_rail_with_an_idle_partner(gate):
    gate.run(n1=with_rail("a", "n2", slow=True), n2=with_rail("b", "n1"))
    quick = {name: node(machine, profile=world.PROFILE) for name, machine in (("n1", "a"), ("n2", "b"))}
    assert (gate.plan(**quick), gate.steps["n1"]["partners"]) == ({"n1": ("prove", "")}, ["n2"])
    assert gate.finish(n1=with_rail("a", "n2"), n2=with_rail("b", "n1")) == {"n1": "mended"}


@pytest.mark.parametrize(("jobs", "partners"), [([], ["n2"]), (["7"], [])])
def test_under_slurm_repair_borrows_a_partner_only_if_that_has_no_job(gate, jobs, partners):
    gate.run(n1=with_rail("a", "n2", slow=True), n2=with_rail("b", "n1"))
    quick = {name: node(own, profile=world.PROFILE, memlock={"slurmd": -1}) for name, own in (("n1", "a"), ("n2", "b"))}
    quick["n2"]["node"]["facts"]["slurm"] = {"jobs": jobs, "holder": None, "reason": None}
    gate.plan(limits={"slurm_gpu_drain": True}, **quick)
    assert gate.steps["n1"]["partners"] == partners


def test_the_nodes_own_check_cannot_resume_a_node_with_an_open_fault_in_the_ledger(gate):
    ((kind, reason),) = slurm(gate.run(n1=node("a", RAS)))
    assert (kind, reason.startswith("gpuops: gpu.ras,host.history: ")) == ("drain", True)
    assert [kind for kind, _text in slurm(fleet.report([node("a", boot=2)]), reason)] == ["leave"]
    assert slurm(gate.run(n1=loaded(node("a", boot=2))), reason) == [("resume", "")]


def test_after_a_new_cable_the_printed_command_returns_a_ticketed_node_to_slurm(gate):
    gate.plan(n1=flapping(5))
    gate.finish()
    assert not is_fit(gate, n1=flapping(5, loaded), after=60), "running again clears nothing"
    assert "-l n1 -e 'rocm_level=standard validate_mended=n1'" in summary_text(gate)
    assert is_fit(gate, n1=flapping(40, loaded), variables={"validate_mended": "n1"})
    assert slurm(gate.report, "gpuops: repair,rdma.errors,host.history: It flaps.") == [("resume", "")]
    assert (is_fit(gate, n1=flapping(41)), is_fit(gate, n1=flapping(43))) == (True, False)


def test_clear_closes_a_link_flap_and_hides_no_new_fault(gate):
    gate.run(n1=flapping(5))
    gate.amend("n1", "clear")
    assert is_fit(gate, n1=flapping(40))
    gate.run(n2=node("b", "log_timeout_old"))
    gate.amend("n2", "clear")
    assert not is_fit(gate, "n2", n2=node("b", "log_timeout_old", "log_ring_reset_failed"))
    assert not is_fit(gate, "n2", n2=node("b", boot=2))


def test_a_link_that_was_quiet_when_it_was_cleared_can_flap_again(gate):
    gate.run(n1=flapping(20))
    gate.amend("n1", "clear")
    assert is_fit(gate, n1=node("a", boot=0, profile=world.PROFILE))
    assert not is_fit(gate, n1=flapping(40))


@pytest.mark.parametrize("at_once", [True, False])
def test_validate_mended_hides_no_errors_of_the_new_gpu(gate, at_once):
    def read(serial, boot, errors):
        events = {"errors": (2, 0)} if errors else {}
        return loaded({"node": world.reading(world.Machine("a", world.Gpu(f"{serial}-f5-37"), boot, events=events), 0)})

    gate.run(n1=read("old", 1, True))
    assert is_fit(gate, n1=read("new", 2, at_once), variables={"validate_mended": "n1"}) != at_once
    assert not is_fit(gate, n1=read("new", 2, True))


def test_a_host_that_is_unreachable_in_its_first_run_from_a_new_inventory_keeps_its_record(gate):
    gate.run(n1=node("a", RAS))
    gate.run(n1=UNREACHED, inventory="other")
    assert not gate.run(n1=node("a", boot=2), inventory="other")["hosts"]["n1"]["fit"]
    assert len(disk.read(gate.folder)["machines"]) == 1


@pytest.mark.parametrize("first", [["n1", "n2"], ["n1"], ["n2"]])
def test_two_hosts_that_swap_names_keep_their_faults(gate, first):
    gate.run(n1=node("a"), n2=node("b", "memory_uncorrectable"))
    hosts = {"n1": node("b", boot=2, system_id="installed anew"), "n2": node("a", system_id="this one too")}
    gate.run(**{name: hosts[name] for name in first})
    assert (is_fit(gate, "n1", **hosts), is_fit(gate, "n2", **hosts)) == (False, True)


def test_a_new_server_with_a_cloned_machine_id_inherits_nothing(gate):
    gate.run(n1=node("a", "memory_uncorrectable", system_id="one image"))
    assert is_fit(gate, n1=node("b", system_id="one image"))


def test_a_step_of_the_controllers_clock_hides_no_lost_gpu(gate):
    gate.run(n1=node("a"))
    assert gate.plan(n1=node("a", "gpu_missing", boot=2), after=-HOUR)["n1"][0] == "ticket"
    assert status(gate)["nodes"][0]["state"] == "unfit"


def test_a_run_that_began_before_a_fault_does_not_close_it(gate):
    gate.moment = 10
    gate.run(n1=loaded(node("a", "link_x8"), wrong=True))
    gate.moment = 5
    assert not is_fit(gate, n1=loaded(node("a")))
    assert len([fault for fault in gate.machine("n1")["faults"] if not fault["closed"]]) == 2


@pytest.mark.parametrize(
    ("hosts", "waived"),
    [
        (["node[10-11]"], ["node10", "node11"]),
        ("node[1,11] other", ["node1", "node11"]),
        (["node[10:11]"], ["node10", "node11"]),
        (["node[1:11:10]"], ["node1", "node11"]),
        ("node1?", ["node10", "node11"]),
    ],
)
def test_a_waivers_hosts_take_slurm_and_ansible_patterns(gate, hosts, waived):
    waiver = {"check": "pcie.link", "hosts": hosts, "reason": "Risers are on order.", "until": "2030-01-01"}
    sick = {name: node(name, "link_x8") for name in ("node1", "node10", "node11")}
    assert folder.lists(gate.run(**sick, variables={"validate_waivers": [waiver]}))["fit.txt"].split() == waived


@pytest.mark.parametrize("hosts", ["node[ab]", "node[10-", "node[z:a]"])
def test_an_invalid_host_pattern_in_a_waiver_is_refused(hosts):
    with pytest.raises(InputError, match="validate_waivers"):
        fleet.settings(validate_waivers=[{"check": "pcie.link", "hosts": hosts, "reason": "x", "until": "2030-01-01"}])


def test_status_reports_a_waiver_that_has_expired(gate):
    waiver = {"check": "compute.exact", "reason": "Agreed.", "until": "2027-01-02"}
    gate.run(n1=loaded(node("a"), wrong=True))
    assert is_fit(gate, n1=node("a"), variables={"validate_waivers": [waiver]})
    gate.now += 2 * DAY
    assert "Its waiver ended on 2027-01-02." in output.text(status(gate))


@pytest.mark.parametrize(("virtual", "fits"), [(False, [True, True, False, False]), (True, [True] * 4)])
def test_unexpected_reboots_make_a_repeat_offender(gate, virtual, fits):
    gate.run(n1=node("a", virtual_machine=virtual))
    assert [
        is_fit(gate, n1=node("a", boot=boot, virtual_machine=virtual, uptime_s=600)) for boot in range(2, 6)
    ] == fits
    assert status(gate)["nodes"][0]["repeat_offender"]
    assert """ledger.yml -i cluster -l n1 -e ledger_action=accept -e 'ledger_reason="The reboot""" in summary_text(gate)
    assert all(
        f"2027-01-01 0{hour}:50 n1 It rebooted" in " ".join(output.text(status(gate)).split()) for hour in (1, 2, 3, 4)
    )
    gate.amend("n1", "accept")
    assert is_fit(gate, n1=node("a", boot=5, virtual_machine=virtual))


def test_corrected_errors_that_grow_within_a_day_or_over_a_reboot_name_their_gpu(gate):
    def worsening(count, boot=1):
        stages = node("a", boot=boot)
        stages["node"]["facts"]["gpus"][-1]["ras"]["correctable"] = count
        gate.run(n1=stages)
        return " ".join(output.text(status(gate)).split()).partition("getting worse")[2].partition("Changes")[0]

    assert worsening(7) == ""
    assert f"n1 {LAST} (a-f5-37) 900,000 new corrected errors" in worsening(900_007)
    assert "900,005 new corrected errors" in worsening(5, boot=2)


def test_a_driver_that_is_still_loading_is_no_fault(gate, tmp_path):
    tree = write_node(tmp_path / "node", faults=["gpu_missing", "driver_stuck"])
    for uptime_s, statuses in ((40, {"unknown"}), (4000, {"fail"})):
        (tree / "proc/uptime").write_text(f"{uptime_s}.00 0.00\n")
        loading = check(tree)
        assert {state for name, state in named(loading) if name in ("driver.loaded", "gpu.count")} == statuses
        for boot in (1, 2):
            loading["facts"]["host"]["boot_id"] = f"{uptime_s} {boot}"
            assert not is_fit(gate, n1={"node": loading})
    loaded_now = check(write_node(tmp_path / "later"))
    loaded_now["facts"]["host"]["boot_id"] = "4000 2"
    assert is_fit(gate, n1={"node": loaded_now})
    assert status(gate)["nodes"][0]["faulty_boots"] == 0


def test_a_site_check_that_fails_everywhere_is_one_incident_until_one_node_is_left(gate):
    def hosts(*sick):
        stale = fail(None, "It says: stale handle.", fix=by_hand("node", "Mount it."))
        found = {name: stale if name in sick else ok(None, "Fine.") for name in ("n1", "n2", "n3")}
        return {name: changed(node(name), **{"site.scratch": finding}) for name, finding in found.items()}

    variables = {"validate_commands": SCRATCH}
    assert not is_fit(gate, **hosts("n1", "n2", "n3"), variables=variables)
    assert summary_text(gate).count("3 nodes fail alike, so look for what they share. Mount it.") == 1
    assert set(gate.plan(**hosts("n1", "n2", "n3"), variables=variables).values()) == {("leave", "")}
    assert slurm(gate.run(n1=hosts("n1")["n1"], variables=variables)) == []
    assert gate.plan(**hosts("n1"), variables=variables) == {"n1": ("ticket", "")}


def test_a_job_that_resets_four_nodes_at_once_gets_none_a_ticket_or_a_record(gate):
    gate.run(**{f"n{number}": node(str(number)) for number in range(1, 11)})
    for boot in (1, 2):
        assert not is_fit(gate, **{f"n{number}": node(str(number), HANG, boot=boot) for number in range(1, 5)})
        assert slurm(gate.report) == []
    assert gate.plan(n1=node("1", HANG, boot=2)) == {"n1": ("mend", "reboot")}
    assert gate.finish(n1=loaded(node("1", boot=3))) == {"n1": "mended"}
    assert not any(each["repeat_offender"] for each in status(gate)["nodes"])


def test_uncorrectable_errors_on_many_nodes_get_a_ticket_each(gate):
    assert set(gate.plan(**{name: node(name, RAS) for name in ("n1", "n2", "n3")}).values()) == {("ticket", "")}


@pytest.mark.parametrize(
    ("fault", "wanted", "unwanted"),
    [
        (RAS, ["Request: Please replace the GPU at 0000:f5:00.0", "serial a-f5-37, slot "], "Adapter"),
        ("gpu_off_bus", ["Request: Please check the GPU at 0000:f5:00.0", "serial a-f5-37, slot "], "Adapter"),
        (
            "port_down",
            ["Request: Please check the cable, the switch port and the adapter of ", ", GUID ", ", slot "],
            "GPU",
        ),
    ],
)
def test_a_provider_can_act_on_a_ticket(gate, fault, wanted, unwanted):
    gate.run(n1=node("a"))
    gate.plan(n1=node("a", fault, serial="S123456"))
    gate.finish()
    with open(gate.tickets["n1"]) as ticket:
        text = ticket.read()
    assert [words for words in [*wanted, "Chassis serial: S123456"] if words not in text] == [], text
    assert not any(
        line.startswith((f"{unwanted}:", f"Its other {unwanted}")) or "None" in line for line in text.splitlines()
    )


def test_a_watch_run_does_not_change_the_latest_limit_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = folder.write(fleet.report([node("a"), node("b", "gpu_busy")]), None)
    folder.withdraw("reports/watch", watch=True)
    folder.write(fleet.report([node("a"), node("b")]), "reports/watch", watch=True)
    assert (folder.LATEST.resolve(), (folder.LATEST / "limit.txt").read_text()) == (before, "n1\n")


def test_a_shared_ledger_stays_group_writable_whatever_the_umask(gate, tmp_path):
    os.chown(tmp_path, -1, 100)
    tmp_path.chmod(0o775)
    umask = os.umask(0o077)
    try:
        for _day in range(2):
            gate.run(n1=node("a"), after=DAY)
        Counters(gate.folder, "n1", "cluster").save({"boot_id": "1", "counters": {}})
    finally:
        os.umask(umask)
    made = [path.stat() for path in tmp_path.rglob("*")]
    assert {(each.st_gid, each.st_mode & 0o070) for each in made if stat.S_ISDIR(each.st_mode)} == {(100, 0o070)}
    assert all(each.st_mode & stat.S_IRGRP for each in made)


def test_a_ledger_that_cannot_be_written_is_still_obeyed(gate, monkeypatch):
    def read_only(*_arguments):
        raise OSError(30, "Read-only file system")

    gate.run(n1=loaded(node("a"), wrong=True))
    monkeypatch.setattr(os, "access", lambda path, _mode: not str(path).startswith(gate.folder))
    monkeypatch.setattr(disk, "_create", read_only)
    assert not is_fit(gate, n1=node("a"))
    assert "NOT REMEMBERED" in summary_text(gate)


def test_an_old_event_warns_once_in_its_boot_and_is_remembered_in_the_next(gate):
    assert is_fit(gate, n1=node("a", "log_timeout_old"))
    assert ("over 24 hours ago" in summary_text(gate), "no longer shows" in summary_text(gate)) == (True, False)
    assert is_fit(gate, n1=node("a", boot=2))
    assert "no longer shows" in summary_text(gate)


@pytest.mark.parametrize(("ago", "status"), [(600, "warn"), (100, "fail")])
def test_an_event_from_an_earlier_boot_in_a_log_file_only_warns(tmp_path, ago, status):
    root = write_node(tmp_path)
    (root / "proc/uptime").write_text("300.0 300.0\n")
    logged = (datetime.now(UTC) - timedelta(seconds=ago)).isoformat()
    (root / "var/log/kern.log").write_text(f"{logged} n1 kernel: {TIMEOUT.format(gpu=LAST)}\n")
    assert named(check(root)) == [("kernel.log", status)]

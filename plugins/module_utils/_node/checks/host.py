"""The machine around the GPUs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._base.findings import REPLACE, Finding, Fix, as_event, by_hand, by_role, fail, judged, ok, unknown, warn
from ..._base.words import listed, several
from ..._catalog import host as catalog
from .node import Node, amount, check

LOW_MEMORY_SHARE = 0.05
RESERVED_SHARE = 0.05  # MemTotal leaves out what the firmware and the kernel keep
FEW_INODES = 1000
LOG_SLACK_S = 5  # the journal and dmesg give one line slightly different times
# These stop a GPU from starting. They last as long as a GPU is missing, whatever their age.
START_UP_EVENTS = ("atomics_rejected", "probe_failed", "boot_failed", "module_failed", "key_rejected")


@check("host.memory")
def system_memory(node: Node) -> Iterator[Finding]:
    """The host has `rocm_expect.host_memory`, at least 5% of its memory available, and no uncorrectable error."""
    host, expected = node.host, node.expect.get("host_memory")
    if not host.memory_bytes:
        yield unknown(None, "/proc/meminfo could not be read.")
        return
    total = amount(host.memory_bytes)
    if expected and host.memory_bytes < expected * (1 - RESERVED_SHARE):
        summary = f"The host has {total} of memory, and {amount(expected)} is expected."
        fix = by_hand("node", "Look for a lost DIMM in the BMC's log.")
        yield fail(None, summary, fix=fix, observed=host.memory_bytes, expected=expected)
    if host.available_bytes is not None and host.available_bytes < LOW_MEMORY_SHARE * host.memory_bytes:
        summary = f"Only {amount(host.available_bytes)} of {total} is available."
        fix = by_hand("job", "End leftover processes, and empty /dev/shm.")
        yield warn(None, summary, fix=fix, observed=host.available_bytes)
    if host.memory_errors:
        summary = f"The host's memory has {several(host.memory_errors, 'uncorrectable error')} since boot."
        judge = fail if node.is_recent("host memory_errors") else warn
        finding = judge(None, summary, fix=REPLACE, observed=host.memory_errors, expected=0)
        yield node.counted(finding, "uncorrectable errors", "host memory_errors")
    elif host.corrupted_bytes:
        summary = f"The kernel has taken {amount(host.corrupted_bytes)} of faulty memory out of use."
        fix = Fix("node", "replace", "Have the DIMM replaced.")
        yield warn(None, summary, fix=fix, observed=host.corrupted_bytes, expected=0)
    yield ok(None, f"The host has {total}.", observed=host.memory_bytes, expected=expected)


@check("host.memory")
def shared_memory(node: Node) -> Iterator[Finding]:
    """`/dev/shm` holds 8 GiB on an Instinct node, or `rocm_expect.shm`."""
    size, stated = node.host.shm_bytes, node.expect.get("shm")
    floor = catalog.SHM_BYTES if stated is None and node.has_instinct else stated
    if stated and size is None:
        yield unknown("/dev/shm", "The size of /dev/shm could not be read.", expected=stated)
    elif floor and size is not None and size < floor:
        summary = f"/dev/shm holds {amount(size)}; RCCL and data loaders need {amount(floor)}."
        fix = by_hand("node", "Raise its size= in /etc/fstab and remount it. Give a container --ipc=host.")
        yield (fail if stated or size < catalog.GIB else warn)(
            "/dev/shm", summary, fix=fix, observed=size, expected=floor
        )


@check("host.ipc")
def logout_keeps_shared_memory(node: Node) -> Iterator[Finding]:
    """Where slurmd runs, systemd-logind has `RemoveIPC=no`, so that a logout keeps a job's files in `/dev/shm`."""
    setting = node.host.remove_ipc
    if setting and setting.enabled:
        where = f"in {setting.set_in}" if setting.set_in else "by default"
        summary = (
            "When a user's last login ends, systemd-logind deletes the shared memory of their Slurm jobs "
            f"(RemoveIPC=yes {where})."
        )
        fix = by_role("node", "slurm_gpu")
        if (setting.set_in or "").partition("/logind.conf.d/")[2] > catalog.LOGIND_DROP_IN:
            fix = fix.after(f"Take RemoveIPC out of {setting.set_in}, then:")
        yield warn(None, summary, fix=fix, observed="yes", expected="no")
    elif setting:
        yield ok(None, "A logout leaves a job's shared memory alone.", observed="no", expected="no")


@check("host.disk")
def disk_space(node: Node) -> Iterator[Finding]:
    """`/`, `/tmp` and the engine's data root have 10 GiB free, or `rocm_expect.disk_free`. A full or
    read-only disk fails.
    """
    stated = node.expect.get("disk_free")
    floor = catalog.DISK_FREE_BYTES if stated is None else stated
    if node.host.root_read_only:
        fix = by_hand("node", "Check the disk, and run fsck.")
        yield fail("/", "The root file system is read-only, as after a disk error.", fix=fix)
    if not node.facts.disks:
        yield unknown(None, "The free space could not be read.")
    for path, free, inodes in node.facts.disks:
        summary, fix = f"{path} has {amount(free)} free.", by_hand("node", "Remove old images, checkpoints and logs.")
        if inodes is not None and inodes < FEW_INODES:
            yield fail(
                path,
                f"{path} has room for {inodes} more files.",
                fix=by_hand("node", "Remove small files, such as caches."),
            )
        elif free < floor:
            judge = fail if stated or free < catalog.DISK_FULL_BYTES else warn
            yield judge(path, summary, fix=fix, observed=free, expected=floor)
        else:
            yield ok(path, summary, observed=free, expected=floor)


@check("host.disk")
def nothing_blocks(node: Node) -> Iterator[Finding]:
    """No read outside the GPU driver hangs, as it would on a lost network mount."""
    others = [question for question in node.facts.stalled if question not in node.driver_stalls]
    if others:
        fix = by_hand("node", "Look for a hung mount, network adapter or user directory.")
        yield unknown(None, f"These gave no answer by the deadline: {listed(others, 2)}.", fix=fix)


@check("kernel.log")
def log_events(node: Node) -> Iterator[Finding]:
    """The kernel has logged no hardware fault inside the event window, and no GPU has failed to start.

    An older fault warns, as does one from an earlier boot. A program's own crash warns while it is new. Harmless boot
    messages are ignored. Dead drives, stalled mounts and blocked tasks count too. A new amdgpu error that matches no
    known message is unknown.
    """
    if node.events is None:
        fix = by_hand("setup", "Run with --become, or add the user to the group adm or systemd-journal.")
        yield unknown(None, "The kernel log could not be read.", fix=fix)
        return
    ignored, quiet = {other.bdf for other in node.facts.ignored_gpus}, True
    for event in node.events:
        status, remark = _weigh(node, event)
        if status and event["bdf"] not in ignored and event["kind"] != "no_atomics":  # pcie.atomics knows better
            quiet, times = False, f" ({event['count']} times)" if event["count"] > 1 else ""
            where = f"{event['bdf']}: " if event["bdf"] else ""
            summary = f"{where}{event['summary'].rstrip('.')}{times}.{remark}"
            finding = judged(status, event["bdf"], summary, Fix.of(event), event["line"])
            yield _as_dated_event(node, event, finding) if _is_fault_event(node, event) else finding
    if quiet:
        yield ok(None, "No fault was logged.")


def _weigh(node: Node, event: dict[str, Any]) -> tuple[str | None, str]:
    """The event's status given its age, or None to ignore it, and a remark for the summary."""
    if event["kind"] in START_UP_EVENTS:
        usable = {gpu.bdf for gpu in node.gpus}
        if not (event["bdf"] in usable if event["bdf"] else usable and not node.missing):
            return event["severity"], ""
        return "warn" if _is_new(node, event) else None, " The driver has started since."
    if _is_new(node, event) and event["severity"] == "fail" and not _is_of_this_boot(node, event):
        return "warn", " That was before the last boot."
    if _is_new(node, event):
        return event["severity"], ""
    return "warn" if event["severity"] == "fail" else None, f" That was over {node.window_hours:g} hours ago."


def _is_of_this_boot(node: Node, event: dict[str, Any]) -> bool:
    """A log file may also hold the events of earlier boots."""
    return node.host.uptime_s is None or _age_s(node, event) <= node.host.uptime_s + 60


def _is_fault_event(node: Node, event: dict[str, Any]) -> bool:
    """Whether the ledger should keep this as an event. A driver that fails to start is mostly a lasting state."""
    is_state = event["kind"] in START_UP_EVENTS and event["action"] != "replace"
    return event["severity"] == "fail" and _is_of_this_boot(node, event) and not is_state


def _as_dated_event(node: Node, event: dict[str, Any], finding: Finding) -> Finding:
    age_s, uptime_s = _age_s(node, event), node.host.uptime_s
    if event["kind"] in START_UP_EVENTS:
        return as_event(finding, event["kind"], age_s=age_s)
    if uptime_s is None or not age_s:  # the line has no time that can be used
        return as_event(finding, event["kind"], event["count"])
    return as_event(finding, event["kind"], round(uptime_s - age_s), age_s, LOG_SLACK_S)


def _is_new(node: Node, event: dict[str, Any]) -> bool:
    return _age_s(node, event) < node.window_hours * 3600


def _age_s(node: Node, event: dict[str, Any]) -> float:
    """An event with no timestamp counts as new."""
    uptime_s, age_s = node.host.uptime_s, 0
    if event["uptime_s"] is not None and uptime_s is not None and event["uptime_s"] <= uptime_s + 60:
        age_s = uptime_s - event["uptime_s"]
    elif event["timestamp"] is not None:
        age_s = node.facts.taken_at - event["timestamp"]
    return age_s

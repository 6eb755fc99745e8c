"""All facts about one node."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._catalog.rccl import NO_SCRATCH_RECLAIM
from ..probe import bundle
from ..probe.snapshot import Snapshot
from ..probe.take import DEFAULT_TIMEOUT, take
from . import access, fabric, gpus, holders, host, network, pci, qos, routes, slurm, software, switches, tools
from .job import Job

LOG_FILES = ("var/log/kern.log", "var/log/messages", "var/log/syslog", "var/log/dmesg")
# The arguments of every module that reads a node.
PLACE: dict[str, dict[str, Any]] = {
    "root": {"type": "path", "default": "/"},
    "timeout": {"type": "float", "default": DEFAULT_TIMEOUT},
}


class Wanted(NamedTuple):
    """What to look at beyond the files that every node has."""

    users: tuple[str, ...] = ()
    engine: str | None = None
    images: tuple[tools.WantedImage, ...] = ()
    ask_engine: bool = False
    ask_rocm: bool = False
    ask_qos: bool = False
    read_log: bool = False
    watch_memory: bool = False  # whether to wait and see if memory that no process holds is freed
    from_login: bool = True  # whether this process's limits are those of a login
    ask_slurm: bool = False
    ask_switches: bool = False
    own: tuple[str, ...] = ()  # the Slurm job and the holder on whose behalf we look


class Facts(NamedTuple):
    source: str  # live, files or bundle
    simulated: bool  # /sys was no kernel's sysfs
    taken_at: float
    gpus: list[gpus.Gpu]
    ignored_gpus: list[gpus.Ignored]  # pylint: disable=used-before-assignment
    hidden_kfd_nodes: int
    driver: software.Driver
    rocm: software.Rocm
    host: host.Host
    disks: list[host.Disk]  # pylint: disable=used-before-assignment
    rdma_ports: list[network.Port]
    interfaces: list[network.Interface]
    switches: dict[str, switches.Switch]  # pylint: disable=used-before-assignment
    can_scan_subnet: bool
    variables: dict[str, str]
    access: access.Access | None
    engine: tools.Engine | None
    stalled: list[str]
    job: Job | None
    slurm: slurm.Slurm | None  # pylint: disable=used-before-assignment


class Evidence(NamedTuple):
    """The facts, and other data that checks need but that is too long for a report."""

    facts: Facts
    live: bool  # commands could run when it was taken
    sees_holders: bool
    sees_scratch_setting: bool
    has_kfd: bool | None  # None where the tree is only a part of /sys
    rocm_tools: dict[str, tools.Output]
    kernel_log: str | None
    routes: dict[str, routes.Routes]  # pylint: disable=used-before-assignment
    qos: qos.Context | None  # pylint: disable=used-before-assignment


def describe(snapshot: Snapshot, wanted: Wanted) -> Evidence:
    machine = host.read(snapshot)
    # Before any tool runs, which would show up as a holder.
    found = gpus.read(snapshot, machine.virtual_machine, wanted.watch_memory)
    variables = software.variables(snapshot)
    ports = network.ports(snapshot, {hop.bdf for gpu in found.counted if gpu.link for hop in gpu.link.hops})
    interfaces = network.interfaces(snapshot, {port.interface for port in ports if port.link_layer == "Ethernet"})
    if variables.get("NCCL_IB_DISABLE") != "1":
        ports = fabric.mark(ports, interfaces, variables.get("NCCL_IB_HCA"), len(found.counted))
    ports, classes = qos.read(snapshot, ports, machine.virtual_machine) if wanted.ask_qos else (ports, None)
    devices = [gpu.bdf for gpu in found.counted] + [port.pcie.bdf for port in ports if port.pcie]
    slots = {} if machine.virtual_machine else pci.slots(snapshot, devices)  # a hypervisor's slots are made up
    minors = [part.render_minor for gpu in found.counted for part in gpu.partitions if part.render_minor]
    engine = tools.engine(snapshot, wanted.engine, wanted.images) if wanted.ask_engine else None
    facts = Facts(
        source=snapshot.meta["source"],
        simulated=snapshot.meta["simulated"],
        taken_at=snapshot.meta["taken_at"],
        gpus=[gpu._replace(slot=slots.get(gpu.bdf)) for gpu in found.counted],
        ignored_gpus=found.ignored,
        hidden_kfd_nodes=found.topology.hidden_nodes,
        driver=software.driver(snapshot, bound=any(gpu.driver == "amdgpu" for gpu in found.counted)),
        rocm=software.rocm(snapshot),
        host=machine._replace(memlock=_memlock(machine.memlock, found.job, wanted)),
        disks=host.disks(snapshot, ["/", "/tmp", *([engine.data_root] if engine and engine.data_root else [])]),
        rdma_ports=[port._replace(slot=slots.get(port.pcie.bdf)) if port.pcie else port for port in ports],
        interfaces=interfaces,
        switches=switches.read(snapshot, ports) if wanted.ask_switches else {},
        can_scan_subnet=wanted.ask_switches and switches.can_scan(snapshot, ports),
        variables=variables,
        access=access.read(snapshot, minors, () if found.job else wanted.users),
        engine=engine,
        stalled=snapshot.stalled(),
        job=found.job,
        slurm=slurm.read(snapshot, wanted.own) if wanted.ask_slurm and "slurmd" in machine.memlock else None,
    )
    whole = snapshot.has("sys/module") or snapshot.has("sys/bus/pci/devices")
    return Evidence(
        facts,
        live=snapshot.meta["root"] == "/",
        sees_holders=holders.can_see(snapshot),
        sees_scratch_setting=bool(snapshot.ask("records", NO_SCRATCH_RECLAIM)),
        has_kfd=True if snapshot.has("sys/class/kfd") else False if whole else None,
        rocm_tools=tools.rocm_tools(snapshot, _has_only_some_partitions(found)) if wanted.ask_rocm and minors else {},
        kernel_log=_kernel_log(snapshot) if wanted.read_log else None,
        routes=routes.read(snapshot, ports, variables),
        qos=classes,
    )


def _memlock(limits: dict[str, int | None], job: Job | None, wanted: Wanted) -> dict[str, int | None]:
    """The limits to check. In a job that is the step's own, which it inherits from the shell that submitted it."""
    if job:
        return {"job": limits["login"], **{name: limits[name] for name in ("docker",) if name in limits}}
    return {name: limit for name, limit in limits.items() if name != "login" or wanted.from_login}


def _has_only_some_partitions(found: gpus.Gpus) -> bool:
    """Whether we run in a job that has only some of the partitions of partitioned GPUs."""
    partitioned = any(gpu.compute_partition not in (None, "SPX") for gpu in found.counted)
    return bool(found.job and found.topology.hidden_nodes and partitioned)


def _kernel_log(snapshot: Snapshot) -> str | None:
    """The kernel log from the ring buffer, which is often root's alone, or else from the journal or a log file."""
    text = snapshot.ask("kernel_log", "dev/kmsg")
    journalctl = None if text else snapshot.ask("program", "journalctl")
    text = _journal(snapshot, journalctl) if journalctl else text
    return text or next(filter(None, (snapshot.ask("kernel_log", path) for path in LOG_FILES)), None)


def _journal(snapshot: Snapshot, journalctl: str) -> str | None:
    """The kernel's lines, each with its level in front as in `dmesg --raw`. JSON would be several times the size."""
    argv = (journalctl, "-k", "-q", "--no-pager", "-o", "short-monotonic", "-n", "100000")
    whole = tools.run(snapshot, *argv)
    if whole.rc != 0 or not whole.stdout:
        return None
    graver = {level: tools.run(snapshot, *argv, "-p", str(level)) for level in (4, 3)}
    if any(each.rc != 0 for each in graver.values()):
        return whole.stdout
    levels = {line: level for level, each in graver.items() for line in each.stdout.splitlines()}
    return "".join(f"<{levels.get(line, 6)}>{line}\n" for line in whole.stdout.splitlines())


def plain(value: Any) -> Any:
    """The value with its named tuples turned into dicts, and its tuples into lists."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def gather(root: str = "/", timeout: float = DEFAULT_TIMEOUT) -> dict[str, Any]:
    """``ansible_facts.rocm``, from files alone."""
    wanted = Wanted()
    snapshot = bundle.load(root)[0] if bundle.is_unpacked(root) else take(root, lambda s: describe(s, wanted), timeout)
    return plain(describe(snapshot, wanted).facts)

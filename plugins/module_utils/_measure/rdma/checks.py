"""Whether RDMA works where a job needs it: in its image, from the GPUs' memory, and on the cables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..._base.findings import Finding, Fix, Suite, by_hand, by_role, fail, ok, unknown, warn
from ..._base.words import listed, several
from ..._catalog import rdma as catalog
from ..._parse.cables import HEAT, Cable
from . import container, gpu_direct

NEW_CABLE = by_hand("node", "Clean and reseat both ends of that cable, and replace it or its module if this stays.")
PEER_PATH = by_hand("node", "Check pcie.acs, rdma.pcie and pcie.link.")


class Record(NamedTuple):
    ports: Sequence[Mapping[str, Any]]  # the fabric's active ones
    opened: container.Opened | None = None
    paths: Sequence[gpu_direct.Path] = ()
    not_measured: tuple[str, Fix] | None = None
    cables: Mapping[str, Cable] = {}  # by port


suite: Suite[Record] = Suite()


@suite.check("rdma.container")
def image_opens_the_ports(record: Record) -> Iterator[Finding]:
    """A program in the job's image can open every fabric port. If it cannot, RCCL silently falls back to TCP."""
    opened, names = record.opened, list(dict.fromkeys(port["device"] for port in record.ports))
    if opened is None:
        return
    if opened.obstacle:
        yield unknown(opened.image, opened.obstacle[0], fix=opened.obstacle[1])
        return
    slow = "so RCCL would fall back to TCP"
    unseen = [name for name in names if name not in (opened.devices or ())]
    closed = {name: why for name in names if (why := (opened.devices or {}).get(name))}
    if opened.devices is None:
        fix = by_hand("setup", "Install libibverbs1 and ibverbs-providers in the image.")
        yield fail(opened.image, f"The image has no libibverbs, {slow}.", fix=fix)
    elif unseen:
        drivers = {port["driver"] for port in record.ports if port["device"] in unseen}
        cause, fix = _why_unseen(opened, listed(sorted(catalog.PROVIDERS.get(each, each or "its") for each in drivers)))
        yield fail(opened.image, f"The image does not see {listed(unseen)}, {slow}. {cause}", fix=fix, observed=unseen)
    elif closed:
        summary = f"The image cannot open {listed(closed)} ({listed(sorted(set(closed.values())))}), {slow}."
        fix = by_hand("setup", "Check the modes of /dev/infiniband/uverbs*, and the provider's version in the image.")
        yield fail(opened.image, summary, fix=fix, observed=list(closed))
    else:
        yield ok(opened.image, f"The image opens {listed(names, 8)}.", observed=len(names))


def _why_unseen(opened: container.Opened, driver: str) -> tuple[str, Fix]:
    """The cause and the fix, from libibverbs' warnings, which are its only explanation."""
    mismatch = next((line for line in opened.warnings if "kernel ABI" in line), None)
    if not mismatch and not any("driver" in line for line in opened.warnings):
        fix = by_hand("node", "Check that /dev/infiniband has a uverbs file for each adapter: `modprobe ib_uverbs`.")
        return "libibverbs gives no reason.", fix
    cause = f"Its provider does not match the host's {driver} driver: {mismatch}" if mismatch else ""
    fix = by_role("setup", "rdma", "Give our containers the host's provider:", rdma_host_provider="true")
    if opened.with_host_provider:
        fix = by_hand(
            "setup", f"The host's provider does not load there. Install the vendor's lib{driver} in the image."
        )
    return cause or f"It has no provider for {driver}.", fix


@suite.check("rdma.gpu_direct")
def gpus_reach_their_adapters(record: Record) -> Iterator[Finding]:
    """`ib_write_bw --use_rocm` between each GPU and its nearest port reaches 80% of the port's rate.

    A slower path warns. It fails if it breaks, or has less than half the speed of the fastest. If every path breaks,
    the result is unknown.
    """
    if record.not_measured:
        yield unknown(None, record.not_measured[0], fix=record.not_measured[1])
    best = max((path.gbit_s or 0 for path in record.paths), default=0)
    if record.paths and not best:
        fix = by_hand("setup", "Check `ulimit -l`, and that the kernel has peer memory or CONFIG_DMABUF_MOVE_NOTIFY.")
        yield unknown(None, f"No RDMA write from a GPU's memory worked: {record.paths[0].trouble}", fix=fix)
        return
    for path in record.paths:
        what, least = (
            f"An RDMA write between {path.gpu} and {path.port}",
            catalog.LINE_RATE_SHARE * (path.rail["rate_gbit_s"] or 0),
        )
        summary = f"{what} reaches {path.gbit_s or 0:g} Gb/s"
        if path.gbit_s is None:
            yield fail(path.gpu, f"{what} fails: {path.trouble}", fix=PEER_PATH)
        elif path.gbit_s < least:
            judge = fail if path.gbit_s < best / 2 else warn
            summary += f", below the minimum of {least:g}."
            yield judge(path.gpu, summary, fix=PEER_PATH, observed=path.gbit_s, expected=least)
        else:
            yield ok(path.gpu, f"{summary}.", observed=path.gbit_s, expected=least)


@suite.check("rdma.errors")
def cables_are_healthy(record: Record) -> Iterator[Finding]:
    """Each cable's bit error rates, and its module's light levels and temperature, are within limits.

    This needs root, and mlxlink, ethtool or nicctl. A cable fails if the adapter reports a bad signal and errors get
    past correction. Any other problem warns.
    """
    for port, cable in record.cables.items():
        what = f"The cable of {port} ({f'serial {cable.serial}' if cable.serial else 'no serial given'})"
        passes_errors = (cable.effective_ber or 0) > catalog.EFFECTIVE_BER
        if troubles := [*_bit_errors(cable, passes_errors), *_beyond_limits(cable)]:
            judge = fail if cable.bad_signal and passes_errors else warn
            yield judge(port, f"{what} has {'; '.join(troubles)}.", fix=NEW_CABLE, observed=cable.serial)
        elif cable.raw_ber is not None:
            yield ok(port, f"{what} has a raw bit error rate of {cable.raw_ber:.0e}.", observed=cable.serial)
        elif cable.lost_blocks is not None:
            yield ok(port, f"{what} had no uncorrected error.", observed=cable.serial)
        elif cable.readings:
            yield ok(port, f"{what} has light levels and a temperature within its limits.", observed=cable.serial)


def _bit_errors(cable: Cable, passes_errors: bool) -> Iterator[str]:
    most = catalog.RAW_BER_WITH_BAD_SIGNAL if cable.bad_signal else catalog.RAW_BER
    is_noisy = (cable.raw_ber or 0) > most
    if cable.bad_signal and (is_noisy or passes_errors):
        yield "bad signal integrity according to its adapter"
    if is_noisy:
        yield f"a raw bit error rate of {cable.raw_ber:.1e}, over {most:.0e}"
    if passes_errors:
        yield f"a bit error rate of {cable.effective_ber:.1e} after correction, over {catalog.EFFECTIVE_BER:.0e}"
    if cable.lost_blocks:
        yield f"{several(cable.lost_blocks, 'new block')} with errors that could not be corrected"


def _beyond_limits(cable: Cable) -> Iterator[str]:
    for each in (reading for reading in cable.readings if reading.low < reading.high):
        for lane, value in enumerate(each.lanes, 1):
            if (each.name == HEAT or value > catalog.DARK_DBM) and not each.low <= value <= each.high:
                where = f" on lane {lane}" if len(each.lanes) > 1 else ""
                yield f"a {each.name} of {value:g} {each.unit}{where}, outside {each.low:g} to {each.high:g}"

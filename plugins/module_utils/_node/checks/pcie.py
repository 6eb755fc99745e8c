"""The path from each GPU to its CPU."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.findings import Finding, by_hand, by_role, fail, ok, power_cycle, unknown, warn
from ..._base.words import listed, several
from ..._catalog import gpus as catalog
from ..._catalog.host import PASSTHROUGH
from ..facts.gpus import Gpu
from ..facts.pci import Hop, Link
from .node import Node, check
from .tuning import boot_fix

RESEAT = by_hand("node", "Reseat the GPU or its riser.")
RETRAIN = power_cycle("Power-cycle the node. If the link stays slow, have the GPU or its riser reseated.")
CPU_SLOT = by_hand("node", "Move the card to a slot that is wired to the CPU, not to the chipset.")
CORRECTED_BURST = 100
LANES = 16  # of each model whose link speed the catalog has
REST_OF_MACHINE_W = 250
AMD_CPU, INTEL = 0x1022, 0x8086


@check("pcie.link")
def link_width(node: Node) -> Iterator[Finding]:
    """The narrowest hop up to the root port has all the GPU's lanes, or `rocm_expect.pcie_width`, and its full speed.

    The MI300X and MI350 families fail below 32 GT/s, also at idle. Other Instinct GPUs warn below what the path can do.
    A Radeon card may sit in a slot that is wired for 8, and its speed counts only under load: it slows at idle.
    """
    for gpu in node.readable:
        link = _real_link(node, gpu)
        if link is None or not link.width or not link.max_width:
            if node.bare_metal or gpu.family == "instinct":
                yield unknown(gpu, "The link's width could not be read.", fix=node.fix_if_withheld)
            continue
        expected = min(link.max_width, node.expect.get("pcie_width", link.max_width))
        wired = min((hop.max_width for hop in link.hops if hop.max_width), default=link.max_width)
        where = "" if link.narrowest in (None, gpu.bdf) else f" behind the bridge {link.narrowest}"
        summary = f"{gpu} runs at x{link.width}{where}, and the GPU supports x{link.max_width}."
        by_design = gpu.family != "instinct" and link.width >= wired and "pcie_width" not in node.expect
        if link.width >= expected or (by_design and link.width >= 8):
            yield _link_speed(gpu, link) or ok(gpu, summary, observed=link.width, expected=expected)
        elif link.width >= wired:
            fix = by_hand("node", "The slot has no more lanes. Move the card, or set rocm_expect.pcie_width.")
            yield (warn if by_design else fail)(gpu, summary, fix=fix, observed=link.width, expected=expected)
        else:
            yield fail(gpu, summary, fix=RESEAT, observed=link.width, expected=expected)


def _real_link(node: Node, gpu: Gpu) -> Link | None:
    """In a guest, the worse of the GPU's own link, which a virtual function lacks, and what the firmware knows."""
    model, metrics = catalog.by_id(gpu.device_id), gpu.metrics
    own = None if gpu.virtual else gpu.link
    if node.bare_metal or not (model and model.link_gt_s and metrics and metrics.pcie_width):
        return own
    width = min(filter(None, [metrics.pcie_width, own and own.width]))
    speed = min(filter(None, [metrics.pcie_gt_s, own and own.speed_gt_s]), default=None)
    return Link(width, LANES, speed, None, None, [], None)


def _link_speed(gpu: Gpu, link: Link) -> Finding | None:
    model, now = catalog.by_id(gpu.device_id), link.speed_gt_s
    possible = min((hop.max_speed_gt_s for hop in link.hops if hop.max_speed_gt_s), default=link.max_speed_gt_s)
    if model and model.link_gt_s:
        needs = f"and the {model.name} needs {model.link_gt_s:g}."
        if possible and possible < model.link_gt_s:
            summary = f"The path to {gpu} can do {possible:g} GT/s, {needs}"
            fix = by_hand("node", "Set the slot's PCIe generation to automatic in the BIOS.")
            return fail(gpu, summary, fix=fix, observed=possible, expected=model.link_gt_s)
        if not now:
            return unknown(gpu, "The link's speed could not be read.", expected=model.link_gt_s)
        if now < model.link_gt_s:
            summary = f"The link of {gpu} runs at {now:g} GT/s, {needs}"
            return fail(gpu, summary, fix=RETRAIN, observed=now, expected=model.link_gt_s)
    elif now and possible and now < possible:
        if (gpu.busy_percent or 0) >= 50:
            summary = f"{gpu} is busy, yet its link runs at {now:g} GT/s of {possible:g}."
            return warn(gpu, summary, fix=RESEAT, observed=now, expected=possible)
        if gpu.family == "instinct" and not link.slows_at_idle:
            summary = f"The link of {gpu} runs at {now:g} GT/s of {possible:g}."
            return warn(gpu, summary, fix=RETRAIN, observed=now, expected=possible)
    return None


@check("pcie.errors")
def bus_errors(node: Node) -> Iterator[Finding]:
    """No hop has a fatal error. As root, the check also reads each Instinct GPU's status register for one.

    A fatal error fails during the event window, and warns after it. A new non-fatal error warns. So do 100 new
    corrected errors, replays, NAKs or recoveries, or on bare metal 100 a day since boot.
    """
    for gpu in node.readable:
        hops = gpu.link.hops if gpu.link else []
        for hop in hops:
            yield from _hop_errors(node, gpu, hop)
        if replays := _burst(node, f"{gpu} replays"):
            yield warn(gpu, f"{gpu} has had to send {replays} packets again.", fix=RESEAT, observed=replays)
        counted = gpu.metrics.pcie_errors if gpu.metrics else {}
        if bursts := {name: count for name in counted if (count := _burst(node, f"{gpu} pcie {name}"))}:
            errors = listed(f"{count} {name}" for name, count in bursts.items())
            yield warn(gpu, f"The PCIe link of {gpu} has had {errors}.", fix=RESEAT, observed=bursts)
        if node.bare_metal and hops and "fatal" in hops[-1].errors:
            yield ok(gpu, "No fatal error, and no burst of others.")
        elif not node.bare_metal and counted:
            yield ok(gpu, "Its firmware has counted no burst of errors. Only the host sees fatal ones.")
        elif gpu.family == "instinct":
            yield unknown(gpu, "The kernel exposes no count of its fatal PCIe errors.", fix=node.fix_if_withheld)


def _burst(node: Node, counter: str) -> int:
    """The size of a burst of errors, or 0. Only new errors count in a guest, whose totals are the host's."""
    if node.growth(counter) >= CORRECTED_BURST:
        return node.growth(counter)
    return node.counters[counter].value if node.bare_metal and node.daily(counter) >= CORRECTED_BURST else 0


def _hop_errors(node: Node, gpu: Gpu, hop: Hop) -> Iterator[Finding]:
    place = str(gpu) if hop.bdf == gpu.bdf else f"The bridge {hop.bdf} above {gpu}"
    nonfatal = node.growth(f"{hop.bdf} aer_nonfatal") or _burst(node, f"{hop.bdf} aer_nonfatal")
    corrected = _burst(node, f"{hop.bdf} aer_correctable")
    if fatal := hop.errors.get("fatal"):
        judge = fail if node.is_recent(f"{hop.bdf} aer_fatal") else warn
        summary = f"{place} has {several(fatal, 'fatal PCIe error')} since boot."
        finding = judge(gpu, summary, fix=RESEAT, observed=fatal, expected=0)
        yield node.counted(finding, f"fatal errors of {hop.bdf}", f"{hop.bdf} aer_fatal")
    elif nonfatal or corrected:
        counts = {"non-fatal PCIe error": nonfatal, "corrected PCIe error": corrected}
        errors = listed(several(count, kind) for kind, count in counts.items() if count)
        yield warn(gpu, f"{place} has gained {errors}.", fix=RESEAT)
    elif hop.errors and "fatal" not in hop.errors:
        yield unknown(gpu, f"{place} gave no count of its fatal PCIe errors.")


@check("pcie.atomics")
def atomics(node: Node) -> Iterator[Finding]:
    """The path from each GPU to its CPU carries PCIe atomics, and the kernel rejected no GPU for lack of them."""
    usable = {gpu.bdf for gpu in node.gpus}
    for event in node.events or ():
        if event["kind"] == "atomics_rejected" and (event["bdf"] not in usable if event["bdf"] else node.missing):
            subject = event["bdf"] or (node.missing[0] if len(node.missing) == 1 else None)
            yield fail(subject, f"The kernel skipped {subject or 'a GPU'}: its slot has no PCIe atomics.", fix=CPU_SLOT)
    for gpu in node.gpus:
        if gpu.atomics is False:
            # One GPU that the driver accepted can work without them. Several cannot.
            judge = fail if len(node.gpus) > 1 and node.bare_metal else warn
            fix = (
                CPU_SLOT
                if node.bare_metal
                else by_hand("node", "Enable PCIe atomics for the device in the hypervisor.")
            )
            yield judge(gpu, f"The path from {gpu} to its CPU has no PCIe atomics.", fix=fix)
        elif gpu.atomics:
            yield ok(gpu, "The path to the CPU has atomics.")
        else:
            yield unknown(gpu, "The link to the CPU could not be read.")


@check("pcie.acs")
def access_control(node: Node) -> Iterator[Finding]:
    """No PCIe switch sends a GPU's peer traffic up through the CPU.

    It applies on bare metal, where a GPU shares a switch with an RDMA port or with a GPU outside its hive. The
    registers can be read only by root.
    """
    for gpu in node.readable if node.bare_metal else ():
        switches = gpu.link.hops[1:-1] if gpu.link else []
        near = {bridge for port in node.fabric for bridge in port.bridges}
        for other in node.readable:
            if other.link and other.bdf != gpu.bdf and other.bdf not in (gpu.xgmi_peers or ()):
                near.update(hop.bdf for hop in other.link.hops)
        if not any(hop.bdf in near for hop in switches):
            continue
        redirecting = [hop.bdf for hop in switches if hop.acs_redirect]
        if redirecting:
            summary = f"ACS on {listed(redirecting)} sends the peer traffic of {gpu} through the CPU."
            fix = by_role(
                "node", "host_tuning", "Unless this host runs virtual machines:", host_tuning_disable_acs="true"
            )
            yield warn(gpu, summary, fix=fix)
        elif any(hop.acs_redirect is None for hop in switches):
            fix = by_hand("setup", "Run with --become, or skip pcie.acs.")
            yield unknown(gpu, "Only root can read whether ACS is on.", fix=fix)
        else:
            yield ok(gpu, "No switch redirects its traffic.")


def _radeons(node: Node) -> list[Gpu]:
    return [gpu for gpu in node.facts.gpus if gpu.family == "radeon" and not gpu.virtual]


def _is_chipset(hop: Hop) -> bool:
    """AMD's chipsets are switches with ids of their own. Intel's put their root ports at devices 1a to 1d of bus 0."""
    if hop.vendor == AMD_CPU and hop.device:
        return hop.device >> 8 == 0x43 or hop.device in (0x57A3, 0x57A4, 0x57AD)
    return hop.vendor == INTEL and hop.bdf[-7:-2] in ("00:1a", "00:1b", "00:1c", "00:1d")


@check("pcie.slots")
def radeon_slots(node: Node) -> Iterator[Finding]:
    """Radeon cards are in CPU slots of equal width. With several cards, the IOMMU is off or in passthrough mode.

    WSL warns, since ROCm can use only one GPU there.
    """
    cards = _radeons(node)
    if node.host.wsl:
        fix = by_hand("setup", "Use native Linux.")
        yield warn(None, "This is WSL, where ROCm cannot use more than one GPU.", fix=fix)
    for gpu in cards:
        chipset = [hop.bdf for hop in gpu.link.hops[:-1] if _is_chipset(hop)] if gpu.link else []
        if chipset:
            summary = f"{gpu} is in a chipset slot, behind {chipset[0]}."
            yield (fail if len(cards) > 1 else warn)(gpu, summary, fix=CPU_SLOT)
    widths = {gpu.bdf: gpu.link.width for gpu in cards if gpu.link and gpu.link.width}
    if len(cards) > 1:
        if len(widths) < len(cards):
            yield unknown(None, "The widths of the cards' slots could not be read.")
        elif len(set(widths.values())) > 1:
            summary = f"The cards have unequal links: {listed(f'{bdf} x{width}' for bdf, width in widths.items())}."
            fix = by_hand("node", "Use slots of one width, or split the lanes evenly in the BIOS.")
            yield warn(None, summary, fix=fix, observed=widths)
        if node.host.iommu == "translated":
            fix = boot_fix(node, [PASSTHROUGH])
            yield warn(None, "The IOMMU is on without passthrough, which can hang work on several GPUs.", fix=fix)
        yield ok(None, f"{len(cards)} cards in CPU slots of one width.")


@check("pcie.slots")
def power_supply(node: Node) -> Iterator[Finding]:
    """The GPUs' power limits fit `rocm_expect.power_supply_watts`, with 250 W to spare for the rest."""
    supply, caps = node.expect.get("power_supply_watts"), [gpu.power_cap_w for gpu in node.readable]
    if supply is None or not caps:
        return
    draw = sum(cap or 0 for cap in caps)
    summary = f"The GPUs can draw {draw:g} W, and the supply gives {supply:g} W."
    if draw + REST_OF_MACHINE_W > supply:
        fix = by_hand("node", "Fit a larger supply, or lower the cards' limits with `amd-smi set --power-cap`.")
        yield (fail if draw > supply else warn)(None, summary, fix=fix, observed=draw, expected=supply)
    elif not all(caps):
        yield unknown(None, "The power limit of a GPU could not be read.")
    else:
        yield ok(None, summary, observed=draw, expected=supply)

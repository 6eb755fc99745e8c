"""Whether the GPUs are there, and whether a job can have them."""

import re
from collections.abc import Iterator

from ..._base.findings import (
    Finding,
    Fix,
    as_event,
    by_hand,
    by_role,
    fail,
    no_action,
    ok,
    power_cycle,
    reboot,
    unknown,
    warn,
)
from ..._base.words import listed, several
from ..._catalog.gpus import VISIBILITY, by_id
from ..facts.gpus import Gpu
from .node import Node, amount, check, who

LEAK_SHARE = 0.05  # an idle Instinct uses about 300 MiB
LOST_GPU = "lost GPU"
STILL_STARTING = by_hand("setup", "Run again in a few minutes.")
POWER_CYCLE = power_cycle("Power-cycle the node. If the GPU is still missing, send the support bundle to the provider.")


@check("gpu.count")
def present(node: Node) -> Iterator[Finding]:
    """Every AMD GPU on the PCI bus is in the compute driver, and there are as many as `rocm_expect.gpus`.

    Integrated graphics, a BMC's display and GPUs given to a virtual machine are not counted.
    """
    facts, expected = node.facts, node.expect.get("gpus")
    hidden = [gpu for gpu in facts.gpus if gpu.hidden]
    count = len(node.gpus) + min(len(hidden), facts.hidden_kfd_nodes)
    if any("/kfd" in question or question.startswith("listing ") for question in facts.stalled):
        yield unknown(None, "The driver did not answer in time, so the GPUs were not counted.", fix=POWER_CYCLE)
    elif node.is_starting:
        yield unknown(None, "The driver is still starting the GPUs, so they were not counted.", fix=STILL_STARTING)
    elif not facts.gpus and not facts.hidden_kfd_nodes:
        yield _no_gpu(node)
    elif node.missing and node.evidence.has_kfd is None:
        yield unknown(None, "This tree has no KFD topology, so the usable GPUs were not counted.")
    elif node.missing and not node.gpus and not hidden:
        summary = f"The PCI bus has {several(len(node.missing), 'GPU')}, and the compute driver has none."
        fix = no_action("node", "See the findings of driver.loaded and kernel.log for the cause.")
        yield fail(None, summary, fix=fix, observed=0, expected=len(node.missing))
    elif node.missing:
        yield from (_not_in_kfd(node, gpu, count) for gpu in node.missing)
    elif len(hidden) > facts.hidden_kfd_nodes:
        summary = (
            f"The PCI bus has {len(facts.gpus)} GPUs, and the compute driver {count}. Lost: one of {listed(hidden, 8)}."
        )
        yield fail(None, summary, fix=POWER_CYCLE, observed=count, expected=len(facts.gpus))
    elif facts.hidden_kfd_nodes and not hidden and count < (expected or 1):
        yield unknown(None, "Some GPUs are hidden from this process, and the PCI bus could not be read.")
    elif expected is not None and count != expected:
        summary = f"The node has {several(count, 'GPU')}, and {expected} are expected."
        if count < expected:
            yield fail(None, summary, fix=POWER_CYCLE, observed=count, expected=expected)
        else:
            fix = by_hand("setup", "Correct rocm_expect.gpus.")
            yield warn(None, summary, fix=fix, observed=count, expected=expected)
    else:
        yield ok(None, f"{several(count, 'GPU')}.", observed=count, expected=expected)


def _no_gpu(node: Node) -> Finding:
    if node.host.wsl:
        summary = "Under WSL, the GPUs belong to Windows and cannot be counted."
        return unknown(None, summary, fix=by_hand("setup", "Use native Linux."))
    others = "".join(f" {other.bdf} is {other.reason}, and does not count." for other in node.facts.ignored_gpus)
    fix = by_hand("node", "Check that this is the right host, and that its GPUs show in `lspci -d 1002:`.")
    return fail(None, f"No AMD GPU was found.{others}", fix=fix, observed=0, expected=node.expect.get("gpus"))


def _not_in_kfd(node: Node, gpu: Gpu, count: int) -> Finding:
    cause = next(
        (event for event in node.events or () if event["bdf"] == gpu.bdf and event["severity"] == "fail"), None
    )
    summary = f"{gpu} ({gpu.model or gpu.device_id}) is on the PCI bus, but not in the compute driver."
    total = count + len(node.missing)
    if count >= node.expect.get("gpus", total):
        fix = no_action("node", "Nothing, if it only drives a display.")
        return warn(gpu, f"{summary} The expected GPUs are all there.", fix=fix)
    fix = Fix.of(cause)._replace(blame="node") if cause else POWER_CYCLE
    finding = fail(gpu, summary, fix=fix, observed=count, expected=total)
    # A cause is counted in kernel.log, if it is the hardware's. A driver that is still loading has lost nothing.
    return finding if cause or node.facts.driver.state == "coming" else as_event(finding, LOST_GPU)


@check("gpu.count")
def right_model(node: Node) -> Iterator[Finding]:
    """The GPUs are of the model in `rocm_expect.model`."""
    expected = node.expect.get("model")
    for gpu in node.gpus:
        if expected and expected not in (gpu.model, gpu.device_id):
            found = gpu.model or gpu.device_id
            fix = by_hand("node", "Ask the provider for the right machine, or correct rocm_expect.model.")
            summary = f"{gpu} is of the model {found}, not {expected}."
            yield fail(gpu, summary, fix=fix, observed=found, expected=expected)


@check("gpu.count")
def whole_board(node: Node) -> Iterator[Finding]:
    """Without `rocm_expect.gpus`, a node fails if it has 3, 5, 6 or 7 GPUs of a model that comes on boards of 4 or 8.

    In a virtual machine that only warns, since a provider may rent out any number.
    """
    facts = node.facts
    model = next(filter(None, (by_id(gpu.device_id) for gpu in facts.gpus)), None)
    if not model or model.gfx == "gfx908" or "gpus" in node.expect or facts.stalled:
        return
    on_bus = all(gpu.link for gpu in facts.gpus)  # KFD alone shows a container or a job only its own GPUs
    ids = [gpu.device_id for gpu in facts.gpus] + [other.device_id for other in facts.ignored_gpus]
    count = sum(by_id(each) == model for each in ids)
    if count in (3, 5, 6, 7) and count < (model.full_set or 0) and (on_bus or not facts.hidden_kfd_nodes):
        summary = f"The node has {count} GPUs, and the {model.name} comes in sets of {model.full_set}."
        fix = POWER_CYCLE.after("If that is right, set rocm_expect.gpus. Otherwise:")
        judge = fail if on_bus and node.bare_metal else warn
        yield judge(None, summary, fix=fix, observed=len(facts.gpus), expected=model.full_set)


@check("gpu.access")
def can_open(node: Node) -> Iterator[Finding]:
    """Each of `rocm_users` can open `/dev/kfd` and the render nodes, by group, ACL or a udev rule."""
    access = node.facts.access
    if not node.gpus:
        return
    if access is None:
        yield unknown(None, "This tree has no /dev.")
        return
    if access.missing:
        fix = by_hand(
            "node", "In a container, pass --device /dev/kfd --device /dev/dri. On a host, run `udevadm trigger`."
        )
        yield fail(None, f"Missing device files: {listed(access.missing)}.", fix=fix, observed=access.missing)
    for user in access.unknown_users:
        summary = f"The user {user} is not known on this node."
        # The user may exist in LDAP or the like, which cannot be asked under another root, or did not answer.
        if not node.evidence.live or f"account {user}" in node.facts.stalled:
            yield unknown(user, summary)
        else:
            fix = by_hand("setup", "Correct rocm_users, or repair the node's link to the user directory.")
            yield fail(user, summary, fix=fix)
    for user in access.users:
        denied = [denial for denial in access.denied if denial.user == user]
        if denied:
            first = denied[0]
            summary = (
                f"{user} cannot open {listed((d.path for d in denied), 2)} (group {first.group}, mode {first.mode})."
            )
            stale = by_hand(
                "setup",
                "The user has access, but this login does not. Log in again, or check the job's device limits.",
            )
            yield fail(user, summary, fix=stale if first.needs_new_login else by_role("setup", "gpu_access"))
        elif not access.missing:
            yield ok(user, f"{user} can open the GPUs.")


@check("gpu.idle")
def nobody_holds(node: Node) -> Iterator[Finding]:
    """No process has memory or a queue on a GPU. The finding names the process, its user, container and Slurm job.

    If there is no such process, an Instinct GPU warns with over 5% of its memory in use, and fails with over 10% that
    stays in use for 10 s.
    """
    for gpu in node.gpus:
        holders = list({holder.pid: holder for holder in gpu.holders}.values())
        used = gpu.vram_used_bytes or 0
        if holders:
            summary = f"{gpu} is in use by {listed(map(who, holders), 2)}."
            fix = by_hand("job", "Wait for that work to end, or have its owner stop it.")
            yield fail(gpu, summary, fix=fix, observed=[holder.pid for holder in holders], expected=[])
        elif gpu.vram_stranded:
            summary = f"{gpu} has {amount(used)} of {amount(gpu.vram_bytes or 0)} in use, and no process holds it."
            fix = reboot("Reboot, or reset the GPU: the driver has not freed the memory of a process that ended.")
            yield fail(gpu, summary, fix=fix, observed=used)
        elif gpu.family == "instinct" and gpu.vram_bytes and used > LEAK_SHARE * gpu.vram_bytes:
            fix = by_hand("job", "Look for a process that is still exiting. If there is none, reset the GPU or reboot.")
            yield warn(gpu, f"{gpu} has {amount(used)} in use, and no process that we can see.", fix=fix, observed=used)
        elif not node.evidence.sees_holders and gpu.vram_used_bytes is None:
            yield unknown(gpu, "The driver does not say who is using it.")
        else:
            yield ok(gpu, "No process holds it.")


@check("gpu.idle")
def not_given_away(node: Node) -> Iterator[Finding]:
    """When checked from outside a job, the node has no Slurm job, and no other playbook run holds it."""
    slurm = node.facts.slurm
    if slurm and slurm.jobs and not any(gpu.holders for gpu in node.gpus):
        fix = by_hand("job", "Wait for that job to end, or validate inside a job of your own.")
        yield fail(None, f"Slurm has given the node to the job {listed(slurm.jobs)}.", fix=fix, observed=slurm.jobs)
    if slurm and slurm.holder:
        fix = by_hand("job", "Wait for that run. If it was interrupted, run it again, which releases the node.")
        yield fail(None, f"The node is held by {slurm.holder}.", fix=fix)


@check("gpu.visibility")
def variables_agree(node: Node) -> Iterator[Finding]:
    """At most one of the `*_VISIBLE_DEVICES` variables filters the GPUs, and its indices exist."""
    settings = {name: node.facts.variables[name] for name in VISIBILITY if name in node.facts.variables}
    total = sum(len(gpu.partitions) for gpu in node.gpus) + sum(other.kfd_nodes for other in node.facts.ignored_gpus)
    if not node.gpus:
        return
    available = total
    for name, value in settings.items():
        entries = re.findall(r"[^,\s]+", value)
        wrong = [e for e in entries if not e.startswith("GPU-") and not (e.isdecimal() and int(e) < available)]
        if wrong or (not entries and name != "GPU_DEVICE_ORDINAL"):
            problem = f"names {listed(wrong)}, and there are only 0 to {available - 1}" if wrong else "hides every GPU"
            summary = f"{name}={value} {problem}."
            yield fail(None, summary, fix=by_hand("setup", f"Unset {name}, or correct it."), observed=value)
        elif name == "ROCR_VISIBLE_DEVICES":
            available = len(entries)  # the others count within what this one leaves
    shown = listed(f"{name}={value}" for name, value in settings.items())
    # Slurm sets them all to every GPU of the job, which filters nothing.
    if len(settings) > 1 and set(settings.values()) != {",".join(map(str, range(total)))}:
        fix = by_hand("setup", "Set only one of them: HIP counts within what ROCR_VISIBLE_DEVICES leaves.")
        yield warn(None, f"More than one variable selects GPUs: {shown}.", fix=fix, observed=settings)
    else:
        yield ok(None, f"{shown}." if settings else "No variable hides a GPU.")

"""The driver, ROCm, the system and containers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..._base.errors import InputError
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
from ..._base.versions import older, starts_with
from ..._base.words import listed, several
from ..._catalog import compatibility
from ..._catalog import software as catalog
from ..._catalog.engines import is_image_file
from ..._catalog.rccl import LEAST_MEC_FIRMWARE, NO_SCRATCH_RECLAIM, has_old_firmware, mec_version
from ..facts.software import BLACKLISTS_DRIVER, FORBIDS_DRIVER, machine
from ..facts.tools import Output
from .gpu_presence import STILL_STARTING
from .node import Node, check

ALL_ONES_C = 511
WEDGED = reboot("Reboot the node. If it happens again, send the support bundle to the provider.")
ENROL = by_hand("node", "Enrol the module's signing key with `mokutil --import`, or turn Secure Boot off.")


@check("driver.loaded")
def loaded(node: Node) -> Iterator[Finding]:
    """The amdgpu module is loaded and answers. If not, the finding names the blacklist, parameter or Secure Boot.

    A blacklist is not a fault if something else loads the driver.
    """
    driver = node.facts.driver
    stalled = [question.partition(" ")[2] for question in node.driver_stalls]
    if stalled:
        summary = f"The driver hangs: reading /{stalled[0]} did not return."
        yield as_event(fail(None, summary, fix=WEDGED, observed=stalled[:8]), "hung driver")
    elif node.is_starting:
        yield unknown(None, "The amdgpu module is still loading after the boot.", fix=STILL_STARTING)
    elif driver.loaded and driver.state not in (None, "live"):
        summary = f"The amdgpu module is stuck in the state {driver.state!r}."
        yield fail(None, summary, fix=WEDGED, observed=driver.state)
    elif driver.loaded:
        yield ok(None, "The amdgpu module is loaded.")
    elif not node.host.wsl:
        cause, fix = _why_not_loaded(node)
        yield fail(None, f"The amdgpu module is not loaded{cause}.", fix=fix)


@check("driver.loaded")
def all_answer(node: Node) -> Iterator[Finding]:
    """Each GPU reports a temperature if most others do. A reading of 511 °C means that the GPU no longer answers."""
    awake = [gpu for gpu in node.readable if not gpu.asleep and not node.driver_stalls]
    fix = power_cycle("Read `sudo dmesg` for why, and power-cycle the node.")
    for gpu in awake:
        alike = [other for other in awake if gpu.device_id in (None, other.device_id)]
        answering = sum(bool(other.temperatures) for other in alike)
        if any(sensor.celsius == ALL_ONES_C for sensor in gpu.temperatures):
            yield fail(gpu, f"{gpu} gives {ALL_ONES_C} °C, which means that it no longer answers.", fix=fix)
        elif not gpu.temperatures and 2 * answering > len(alike):
            summary = f"{gpu} gives no readings, and {several(answering, 'other GPU')} do."
            yield (fail if gpu.family == "instinct" else warn)(gpu, summary, fix=fix)


def _why_not_loaded(node: Node) -> tuple[str, Fix]:
    driver, cmdline = node.facts.driver, node.host.cmdline or []
    forbidding = [word for word in cmdline if re.match(FORBIDS_DRIVER, word)]
    blacklists = driver.blacklisted_by + [word for word in cmdline if re.match(BLACKLISTS_DRIVER, word)]
    if not node.facts.gpus:
        return "", no_action("node", "See the finding of gpu.count: with no GPU, nothing loads the driver.")
    if any(event["kind"] == "key_rejected" for event in node.events or ()):
        return ": Secure Boot rejected its key", ENROL
    if forbidding:
        return f": the kernel command line has {forbidding[0]}", by_hand("node", "Remove that parameter, and reboot.")
    if blacklists:
        return f": {listed(blacklists)} blacklists it", by_role("node", "amdgpu_driver")
    cause = ": the kernel has no such module, or nothing ran `modprobe amdgpu`"
    return cause + (", and Secure Boot is on" if driver.secure_boot else ""), by_role("node", "amdgpu_driver")


def _machine(node: Node) -> compatibility.Machine:
    return machine(node.facts.gpus, node.host)._replace(targets=tuple(gpu.gfx for gpu in node.gpus))


def _with_limits(summary: str, objections: Iterable[compatibility.Objection]) -> str:
    """The summary of a pass, with a note if the version is newer than our table."""
    return " ".join([summary, *(each.text for each in objections if each.uncovered)])


def _install(role: str, release: str | None, otherwise: str) -> Fix:
    """The fix that installs a release. It must name one, or the role would leave what is installed alone."""
    return by_role("node", role, **{f"{role}_version": release}) if release else by_hand("node", otherwise)


def _other_driver(node: Node, expected: str | None) -> Fix:
    release = compatibility.best_driver(_machine(node), node.facts.rocm.version, expected)
    advice = "Set amdgpu_driver_version and rocm_sdk_version to releases that fit, and run the playbook site."
    return _install("amdgpu_driver", release, advice)


def _other_rocm(node: Node, expected: str | None) -> Fix:
    driver = catalog.driver_of_module(node.facts.driver.version)
    best = compatibility.best_rocm(_machine(node), driver, node.facts.rocm.version, expected or "")
    release = best or (expected and catalog.exact_rocm(expected))
    return _install("rocm_sdk", release, "Upgrade the driver, and then ROCm; or use an image.")


@check("driver.version")
def driver_version(node: Node) -> Iterator[Finding]:
    """The driver is new enough for the GPUs, supports the host's ROCm, and is `rocm_expect.driver_version`.

    A release with publicly reported problems warns. One that is newer than our table passes.
    """
    version, expected, rocm = node.facts.driver.version, node.expect.get("driver_version"), node.facts.rocm.version
    if not node.facts.driver.loaded:
        return
    if expected and not (version and starts_with(version, expected)):
        summary = f"The driver is {version or 'built into the kernel'}, and {expected} is expected."
        yield fail(None, summary, fix=_other_driver(node, expected), observed=version, expected=expected)
    if version is None:
        return
    for objection in compatibility.driver_for_gpus(_machine(node), version, version):
        yield fail(None, objection.text, fix=_other_driver(node, expected), observed=version, expected=objection.needed)
    driver = catalog.driver_of_module(version)
    for objection in compatibility.reported("driver", driver.release) if driver else ():
        yield warn(None, objection.text, fix=_other_driver(node, None), observed=version)
    objections = [*compatibility.pair(driver, rocm, _machine(node)), *compatibility.past_last_module(version)]
    for objection in (each for each in objections if not each.uncovered):
        if driver and older(rocm or "", driver.oldest_rocm):
            fix = _other_rocm(node, node.expect.get("rocm_version"))
        else:
            fix = _other_driver(node, expected)
        yield warn(None, objection.text, fix=fix, observed=version)
    yield ok(None, _with_limits(f"The driver is {version}.", objections), observed=version, expected=expected)


@check("driver.firmware")
def firmware_suits_rccl(node: Node) -> Iterator[Finding]:
    """The MEC firmware is at least 177 on gfx942 and 24 on gfx950, or else jobs get `HSA_NO_SCRATCH_RECLAIM=1`.

    With neither, RCCL is slow or refuses to start. That is a warning: the role `fabric` sets the variable.
    """
    gpus = [gpu for gpu in node.gpus if gpu.gfx in LEAST_MEC_FIRMWARE]
    if not gpus or not node.evidence.sees_scratch_setting:
        return
    old = [gpu for gpu in gpus if has_old_firmware(gpu.gfx, gpu.firmware)]
    setting, gpu = node.facts.variables.get(NO_SCRATCH_RECLAIM), (old or gpus)[0]
    version, least = mec_version(gpu.firmware), LEAST_MEC_FIRMWARE[gpu.gfx or ""]
    if setting == "1":
        yield ok(None, f"Jobs get {NO_SCRATCH_RECLAIM}=1, which suits any firmware.", observed=version)
    elif old:
        summary = (
            f"The MEC firmware is {version} on {several(len(old), 'GPU')}. "
            f"Below {least}, RCCL is slow or refuses to start without {NO_SCRATCH_RECLAIM}=1."
        )
        change = by_hand(
            "setup", f"{NO_SCRATCH_RECLAIM} is {setting}. Make it 1 in fabric_env, or wherever else it is set."
        )
        yield warn(
            None, summary, fix=change if setting else by_role("setup", "fabric"), observed=version, expected=least
        )
    elif silent := [gpu for gpu in gpus if mec_version(gpu.firmware) is None]:
        yield unknown(None, f"The driver does not give the MEC firmware of {listed(silent)}.", expected=least)
    else:
        yield ok(None, f"The MEC firmware is {version}.", observed=version, expected=least)


@check("rocm.version")
def rocm_version(node: Node) -> Iterator[Finding]:
    """The host's ROCm is new enough for the GPUs, and is `rocm_expect.rocm_version`. Container users need none.

    A release with publicly reported problems on these GPUs warns. One that is newer than our table passes.
    """
    version, expected = node.facts.rocm.version, node.expect.get("rocm_version")
    if expected and not (version and starts_with(version, expected)):
        summary = f"The host has {f'ROCm {version}' if version else 'no ROCm'}, and {expected} is expected."
        yield fail(None, summary, fix=_other_rocm(node, expected), observed=version, expected=expected)
    if version is None:
        return
    for objection in compatibility.rocm_for_gpus(_machine(node), version):
        judge = warn if node.wanted.images else fail  # an image brings its own
        yield judge(None, objection.text, fix=_other_rocm(node, expected), observed=version, expected=objection.needed)
    for objection in compatibility.reported("ROCm", version, _machine(node).targets):
        fix = _other_rocm(node, None).after(compatibility.way_out(objection, "Move to another release"))
        yield warn(None, objection.text, fix=fix, observed=version)
    summary = _with_limits(f"The host has ROCm {version}.", compatibility.past_last_rocm(version))
    yield ok(None, summary, observed=version, expected=expected)


@check("rocm.runtime")
def tools_see_the_gpus(node: Node) -> Iterator[Finding]:
    """`rocminfo` and `amd-smi`, where installed, answer in time and list as many GPUs as the kernel has."""
    if node.gpus and node.facts.rocm.version and not node.evidence.rocm_tools:
        why = "were not found" if node.evidence.live else "were not run"
        yield unknown(None, f"The host has ROCm, but rocminfo and amd-smi {why}.")
    for tool, output in node.evidence.rocm_tools.items():
        if output.rc is None:
            yield fail(tool, f"{tool} hangs: it gave no answer by the deadline.", fix=WEDGED)
        elif output.rc:
            # Jobs use the runtime that rocminfo uses. amd-smi can be broken by itself.
            fix = by_hand("node", f"Run {tool} on the node. If gpu.access passes, reinstall ROCm.")
            yield (fail if tool == "rocminfo" else warn)(tool, f"{tool} failed: {output.complaint}", fix=fix)
        else:
            yield _compare(node, tool, output)


def _compare(node: Node, tool: str, output: Output) -> Finding:
    from ..._parse.amd_smi import parse_amd_smi  # most nodes never get here, and compiling takes time
    from ..._parse.rocminfo import parse_rocminfo

    try:
        seen = len((parse_rocminfo if tool == "rocminfo" else parse_amd_smi)(output.stdout))
    except InputError as error:
        return unknown(tool, f"The output of {tool} was not understood: {error}")
    physical, extra = len(node.gpus), len(node.facts.gpus) - len(node.gpus) + len(node.facts.ignored_gpus)
    summary = f"{tool} lists {several(seen, 'GPU')}, and the kernel has {physical}."
    # The tools may also list integrated and hidden GPUs, and some list each partition.
    if physical <= seen <= physical + extra or seen == sum(len(gpu.partitions) for gpu in node.gpus):
        return ok(tool, summary, observed=seen, expected=physical)
    fix = by_hand("node", "If gpu.access passes, install a ROCm release that knows these GPUs and this driver.")
    return fail(tool, summary, fix=fix, observed=seen, expected=physical)


@check("os.support")
def supported_system(node: Node) -> Iterator[Finding]:
    """The operating system is one that AMD supports with these GPUs, or a rebuild of RHEL. Any other is a warning.

    A release that is newer than our table passes, and the finding says where the table ends.
    """
    if node.host.os_id is None:
        yield unknown(None, "/etc/os-release could not be read.")
        return
    this = _machine(node)
    system = f"{this.os_id} {this.os_version}".strip()
    objections = list(compatibility.system(this))
    for objection in (each for each in objections if not each.uncovered):
        choices = compatibility.systems_for(this)
        alike = [f"{each.id} {each.release}" for each in choices if each.id == this.os_id]
        fix = by_hand(
            "node",
            f"If jobs misbehave, move to one of: {', '.join(alike or dict.fromkeys(each.id for each in choices))}.",
        )
        yield warn(None, objection.text, fix=fix, observed=system)
    yield ok(None, _with_limits(f"The system is {system}.", objections), observed=system)


@check("container.engine")
def engine_works(node: Node) -> Iterator[Finding]:
    """The container engine answers this user; Docker is 24 or newer. It only warns if no image or engine is set."""
    engine, needed = node.facts.engine, node.wanted.engine or node.wanted.images
    judge, fix = fail if needed else warn, by_role("setup", "container_engine")
    oldest = node.expect.get("docker_version", catalog.OLDEST_DOCKER)
    if engine is None:
        if needed:
            yield unknown(None, "The engine was not asked: under another root, no command runs.")
    elif not engine.installed:
        yield fail(None, f"{engine.name} is not installed.", fix=fix)
    elif engine.version is None:
        yield judge(None, f"{engine.name} does not work for this user: {engine.error}", fix=fix)
    elif engine.name == "docker" and older(engine.version, oldest):
        summary = f"Docker is {engine.version}, and {oldest} or newer is needed."
        yield judge(None, summary, fix=fix, observed=engine.version, expected=oldest)
    else:
        yield ok(None, f"{engine.name} {engine.version} answers.", observed=engine.version)


@check("container.engine")
def selinux_allows_gpus(node: Node) -> Iterator[Finding]:
    """Under enforcing SELinux, `container_use_devices` is on. It only warns, since our containers do not need it."""
    engine = node.facts.engine
    if node.host.selinux_denies_devices and (not engine or engine.name == "podman"):  # only it labels by default
        summary = "SELinux denies containers the GPUs, unless they run with --security-opt label=disable."
        fix = by_role("setup", "container_engine", container_engine_selinux_devices="true")
        yield warn("container_use_devices", summary, fix=fix, observed="off", expected="on")


@check("container.image")
def images_are_there(node: Node) -> Iterator[Finding]:
    """The engine holds each of `rocm_images`, at the digest in the lock file.

    With Apptainer or Enroot, the image file is whole and is the one that was made from that digest.
    A tag that names a ROCm release with publicly reported problems on these GPUs warns.
    """
    found = {image.name: image for image in node.facts.engine.images} if node.facts.engine else {}
    for name, pinned, _candidates in node.wanted.images:
        image, fix = found.get(name), by_role("setup", "container_images")
        for objection in compatibility.reported_image(name, _machine(node).targets):
            yield warn(
                name, objection.text, fix=by_hand("setup", compatibility.way_out(objection, "Use another image"))
            )
        if image is None or image.present is None:
            yield unknown(name, f"No engine said whether it holds {name}.")
        elif is_image_file(name) and image.present:
            yield ok(name, "The file is here, and whole.", observed=image.id)
        elif is_image_file(name):
            summary = f"{name} cannot be used: {image.problem}." if image.problem else f"There is no {name}."
            yield fail(name, summary, fix=by_hand("setup", "Copy the whole file to that path on the node."))
        elif image.problem:
            yield fail(name, f"The file of {name} cannot be used: {image.problem}.", fix=fix, expected=pinned)
        elif not image.present:
            summary = f"{name} is not on the node{' at its locked digest' if pinned else ''}."
            yield fail(name, summary, fix=fix, expected=pinned)
        elif not pinned:
            summary = f"{name} is here, but not in the lock file, so nodes may differ."
            yield warn(name, summary, fix=fix, observed=image.id)
        else:
            yield ok(name, "It is here, at its locked digest.", observed=pinned, expected=pinned)

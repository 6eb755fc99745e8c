"""Check a combination of GPUs, system, driver and ROCm against the compatibility table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._base.versions import numbers, older, series, starts_with
from . import gpus
from . import software as table


class Objection(NamedTuple):
    text: str
    known_bad: bool  # the roles refuse it
    needed: str | None = None
    uncovered: bool = False  # the table does not cover this version, which is not the node's fault
    report: table.BadRelease | None = None


class Machine(NamedTuple):
    """What a choice of driver and ROCm has to fit."""

    models: tuple[str, ...] = ()
    os_id: str | None = None
    os_version: str = ""
    kernels: tuple[str, ...] = ()
    targets: tuple[str | None, ...] = ()  # one for each GPU that jobs may use


def driver_for_gpus(machine: Machine, module: str, shown: str) -> Iterator[Objection]:
    for model in machine.models:
        first = table.driver_of_release(table.OLDEST_DRIVER.get(model, "0"))
        if first and older(module, first.module):
            text = f"The driver is {shown}; the {model} needs {first.module} (release {first.release}) or newer."
            yield Objection(text, True, first.module)


def rocm_for_gpus(machine: Machine, rocm: str) -> Iterator[Objection]:
    for model in filter(None, map(gpus.by_name, machine.models)):
        if model.min_rocm and older(rocm, model.min_rocm):
            text = f"ROCm {rocm} is too old: the {model.name} needs {model.min_rocm} or newer."
            yield Objection(text, True, model.min_rocm)


def reported(part: str, release: str, targets: Iterable[str | None] = ()) -> Iterator[Objection]:
    """The publicly reported problems of a release of the driver or of ROCm."""
    targets = list(targets)
    for bad in table.BAD_RELEASES:
        is_meant = bad.part == part and series(release) == series(bad.first) and not older(release, bad.first)
        if is_meant and (not bad.pair_of or targets.count(bad.pair_of) > 1):
            name, where = "The driver" if part == "driver" else part, f" between {bad.pair_of} GPUs" * bool(bad.pair_of)
            text = f"{name} {release} is reported to {bad.trouble}{where} ({bad.source})."
            yield Objection(text, False, report=bad)


def reported_image(image: str, targets: Iterable[str | None]) -> Iterator[Objection]:
    """The reported problems of the ROCm that an image's tag names, as in ``rocm/pytorch:rocm7.2.4_ubuntu24.04``."""
    found = re.search(r":[^/]*rocm[-_]?(\d+\.\d+(?:\.\d+)?)[^/]*$", image)
    for objection in reported("ROCm", found[1], targets) if found else ():
        yield objection._replace(text=f"The image {image} has a bad release. {objection.text}")


def way_out(objection: Objection, usual: str) -> str:
    """A sentence of advice: ``usual``, or else the report's workaround."""
    workaround = objection.report and objection.report.workaround
    return f"{usual}, or {workaround}." if workaround else f"{usual}."


def pair(driver: table.Driver | None, rocm: str | None, machine: Machine | None = None) -> Iterator[Objection]:
    if not (driver and rocm):
        return
    span = " to ".join(dict.fromkeys([driver.oldest_rocm, driver.newest_rocm]))
    shown = f"the driver {driver.release} (module {driver.module}) for ROCm {span}"
    is_later = older(driver.newest_rocm, series(rocm))
    if is_later and driver.newest_rocm == series(table.ROCM[-1]):
        yield _ends_at(f"ROCm {driver.newest_rocm}", rocm)
    elif not is_later and not older(rocm, driver.oldest_rocm):
        yield from _too_old_for_radeon(machine or Machine(), driver, rocm)
    elif driver.complete:
        yield Objection(f"AMD lists {shown}, not for {rocm}.", True)
    else:
        yield Objection(f"Our table has {shown}, and says nothing of it with {rocm}.", False, uncovered=True)


def _too_old_for_radeon(machine: Machine, driver: table.Driver, rocm: str) -> Iterator[Objection]:
    has_radeon = any(model.family == "radeon" for model in filter(None, map(gpus.by_name, machine.models)))
    for since, first in table.FIRST_DRIVER_ON_RADEON.items():
        if has_radeon and not older(rocm, since) and older(driver.latest, first):
            text = (
                f"For Radeon cards with ROCm {since}, AMD lists no driver before {first}, and this is {driver.release}."
            )
            yield Objection(text, False)


def past_last_module(module: str) -> Iterator[Objection]:
    last = table.DRIVERS[-1]
    if numbers(module)[:3] > numbers(last.module):
        yield _ends_at(f"the driver {last.release} (module {last.module})", module)


def past_last_rocm(rocm: str) -> Iterator[Objection]:
    if older(table.ROCM[-1], series(rocm)):
        yield _ends_at(f"ROCm {series(table.ROCM[-1])}", rocm)


def _past_last_system(machine: Machine) -> list[Objection]:
    return [
        _ends_at(f"{last.id} {last.release}", machine.os_version)
        for last in table.releases_of(machine.os_id or "")[-1:]
        if numbers(machine.os_version)[: len(numbers(last.release))] > numbers(last.release)
    ]


def _ends_at(last: str, newer: str) -> Objection:
    return Objection(f"Our table of {table.DATE} ends at {last}, and says nothing of {newer}.", False, uncovered=True)


def system(machine: Machine) -> Iterator[Objection]:
    shown = f"{machine.os_id} {machine.os_version}".strip()
    known = table.system(machine.os_id or "", machine.os_version)
    if known is None:
        unlisted = Objection(f"{shown} is not on the list of systems that AMD supports.", False)
        yield from _past_last_system(machine) or [unlisted]
        return
    for model in filter(None, map(gpus.by_name, machine.models)):
        if not _listed(known, model):
            yield Objection(f"AMD does not list {shown} for the {model.name}.", False)


def _listed(known: table.System, model: gpus.Model) -> bool:
    left_out = table.NOT_LISTED.get(model.name) or table.NOT_LISTED.get(model.family, ())
    return known.id not in left_out and f"{known.id} {known.release}" not in left_out


def systems_for(machine: Machine) -> list[table.System]:
    models = list(filter(None, map(gpus.by_name, machine.models)))
    return [each for each in table.SYSTEMS if all(_listed(each, model) for model in models)]


def against_driver(machine: Machine, release: str, rocm: str | None) -> Iterator[Objection]:
    """The objections to installing this release of AMD's driver."""
    driver, known = table.driver_of_release(release), table.system(machine.os_id or "", machine.os_version)
    if known and older(release, known.oldest_driver):
        yield _no_packages(f"the driver {release}", known, known.oldest_driver)
    elif known and known.id in ("rhel", "ol"):
        yield from _too_old_for_the_minor(machine, release)
    if driver is None:
        last = table.DRIVERS[-1].release
        yield _ends_at(f"the driver {last}", release) if older(last, release) else _not_covered(f"The driver {release}")
        if older(release, table.DRIVERS[0].release):
            yield from driver_for_gpus(machine, "0", release)
        return
    yield from driver_for_gpus(machine, driver.module, release)
    yield from reported("driver", release)
    yield from pair(driver, rocm, machine)
    for kernel in machine.kernels:
        if driver.broken_kernel and not older(kernel, driver.broken_kernel):
            yield Objection(f"The driver {release} does not build on Linux {kernel}.", True)
        elif older(driver.newest_kernel, series(kernel)):
            text = f"The driver {release} is known to build up to Linux {driver.newest_kernel}, and this is {kernel}."
            yield Objection(text, False)


def _too_old_for_the_minor(machine: Machine, release: str) -> Iterator[Objection]:
    major, *_minor = version = numbers(machine.os_version)
    minors = [since for since in table.FIRST_DRIVER_ON_RHEL if (major,) < numbers(since) <= version]
    if minors and older(release, first := table.FIRST_DRIVER_ON_RHEL[minors[-1]]):
        text = f"AMD lists no driver before {first} for {machine.os_id} {minors[-1]}"
        yield Objection(f"{text}, and this is {release} on {machine.os_version}.", False)


def against_rocm(machine: Machine, rocm: str, driver: table.Driver | None) -> Iterator[Objection]:
    """The objections to installing this release of ROCm."""
    known = table.system(machine.os_id or "", machine.os_version)
    if known and older(rocm, known.oldest_rocm):
        yield _no_packages(f"ROCm {rocm}", known, known.oldest_rocm)
    if series(rocm) not in map(series, table.ROCM):
        yield next(past_last_rocm(rocm), _not_covered(f"ROCm {rocm}"))
    yield from rocm_for_gpus(machine, rocm)
    yield from reported("ROCm", rocm, machine.targets)
    yield from pair(driver, rocm, machine)


def _no_packages(what: str, known: table.System, first: str) -> Objection:
    return Objection(f"AMD has no packages of {what} for {known.id} {known.release}: they start at {first}.", True)


def _not_covered(what: str) -> Objection:
    return Objection(f"{what} is not in our table of {table.DATE}.", False, uncovered=True)


def _best_choice(objections: dict[str, list[Objection]]) -> str | None:
    """The first choice with the fewest objections that is not known to be bad. Reported problems weigh the most."""

    def weight(choice: str) -> tuple[bool, int, int]:
        found = objections[choice]
        return any(each.report for each in found), sum(not each.uncovered for each in found), len(found)

    usable = [choice for choice, found in objections.items() if not any(each.known_bad for each in found)]
    return min(usable, key=weight, default=None)


def best_driver(machine: Machine, rocm: str | None, module: str | None = None) -> str | None:
    """The release to install where none is asked for. ``module`` is how its module's version must start."""
    drivers = list(reversed(table.DRIVERS))
    last_kernel = drivers[0].newest_kernel
    if _past_last_system(machine) or any(older(last_kernel, series(kernel)) for kernel in machine.kernels):
        rocm = None  # the newest driver has the best chance to build there
    else:
        drivers.sort(key=lambda driver: (driver.release != table.USUAL_DRIVER, not driver.complete))
    fitting = [driver.latest for driver in drivers if starts_with(driver.module, module or "")]
    return _best_choice({release: list(against_driver(machine, release, rocm)) for release in fitting})


def best_rocm(machine: Machine, driver: table.Driver | None, present: str | None, start: str = "") -> str | None:
    """The newest suitable release whose version begins with ``start``, from the node's present stream if possible."""
    core = not older(present or table.ROCM[-1], table.FIRST_CORE_SDK)
    releases = sorted(table.ROCM, key=lambda r: (older(r, table.FIRST_CORE_SDK) != core, numbers(r)), reverse=True)
    fitting = [release for release in releases if starts_with(release, start)]
    return _best_choice({release: list(against_rocm(machine, release, driver)) for release in fitting})

"""Give a node a working driver, and leave a working one alone."""

from __future__ import annotations

import os
import re
from typing import Any

from .._base import process
from .._base.versions import starts_with
from .._catalog import compatibility, software
from .._catalog.azure import EXTENSION
from .._catalog.repositories import DRIVER_PACKAGES
from .._node.facts.software import BLACKLISTS_DRIVER, FORBIDS_DRIVER
from .._system import packages
from .._system.changes import STATE, Changes, Record, SetupError, read
from .._system.packages import System, superseded
from . import azure, dkms, driver_load, driver_package, driver_plan
from .amd_repository import Access
from .driver_package import Installed, Installer
from .survey import enforce, read_release, refuse, survey

ROLE = "amdgpu_driver"


def converge(changes: Changes, **options: Any) -> dict[str, Any]:
    return Run(changes, options).converge()


class Run:
    def __init__(self, changes: Changes, options: dict[str, Any]) -> None:
        self.changes, self.options = changes, options
        self.version = driver_plan.read_version(options["version"], options["source"], "version")
        rocm = read_release(options["rocm_version"], "rocm_version")
        self.rocm = software.exact_rocm(rocm) if rocm else None
        self.parameters = driver_load.read_options(options["parameters"], "parameters")
        self.access, self.record = Access.read(ROLE, options), Record(changes, ROLE)
        # the package and options that the loaded module came from, recorded before they change
        self.as_loaded = Record(changes, ROLE, STATE)
        self.node = survey()
        self.series, self.provider = azure.identify(self.node) or azure.Azure(None, None)
        if self._waited_for_others():
            self.node = survey()
        self.broken = bool(self.node.gpus) and not self.node.working
        self.kernels = dkms.kernels(self.node.host.kernel or os.uname().release)
        self.machine = self.node.machine._replace(kernels=self.kernels)
        self.installer = Installer(changes, self.record, self.access, self.kernels)
        self.package: Installed | None = None
        self.reasons: list[str] = []

    def _waited_for_others(self) -> bool:
        if self.changes.check_mode or not self.node.gpus:
            return False
        paths = [] if self.node.driver.loaded else [*driver_load.other_loaders(), driver_load.SCRIPT]
        return driver_load.wait_for([*paths, EXTENSION] if self.provider == "extension" else paths)

    def converge(self) -> dict[str, Any]:
        self.access.use_proxy()
        plan = self._plan()
        if plan == driver_plan.INSTALL:
            self._install()
        elif plan == driver_plan.DISTRIBUTION:
            self._use_distribution_driver()
        elif plan == driver_plan.MAINTAIN and self.package and self.installer.unbuilt(self.package.version):
            self._refuse_unsigned()
            self.installer.build(self.package.version)
        pinned = bool(self.package and (self.version or self.record.get("ours")))
        held = [*DRIVER_PACKAGES] if pinned and self.options["hold"] else []
        self.installer.hold(held + (packages.kernel_packages() if self.options["hold_kernel"] else []))
        self._arrange_loading(installing=plan == driver_plan.INSTALL)
        if self.broken and not self.node.driver.loaded:
            driver_load.load(self.changes, self.series)
            self.as_loaded.forget()
        elif self.node.driver.loaded:
            self._compare_with_loaded(pinned)
            self._add_warnings(plan)
        return {"release": self.package.release if self.package else None, "reboot_reasons": self.reasons}

    def _plan(self) -> str:
        node, source, ours = self.node, self.options["source"], bool(self.record.get("ours"))
        replaced = self.as_loaded.get("package") is not None
        if not replaced and not driver_plan.concerns_packages(node, self.version, source, ours):
            return driver_plan.KEEP
        forbidding = [word for word in node.host.cmdline or () if re.match(FORBIDS_DRIVER, word)]
        if self.broken and forbidding:
            raise SetupError(
                f"The kernel command line has {forbidding[0]}, so amdgpu cannot load. Remove it, and reboot."
            )
        self.package = driver_package.installed(self.record)
        release = (self.package.release or "") if self.package else None
        asked = process.run(["modinfo", "--field=version", "amdgpu"], 60) if self.broken else None
        on_disk = asked.stdout.strip() if asked and asked.rc == 0 else None
        extension = self.provider == "extension"
        plan = driver_plan.decide(driver_plan.Situation(node, self.version, source, ours, release, on_disk, extension))
        unfinished = plan == driver_plan.MAINTAIN and ours and superseded(f"{driver_package.PACKAGE}*")
        return driver_plan.INSTALL if unfinished else plan

    def _install(self) -> None:
        rocm, allowed = self.rocm or self.node.rocm.version, self.options["allow_unsupported"]
        best = self.record.get("release") or compatibility.best_driver(self.machine, rocm) or software.USUAL_DRIVER
        release = software.exact_driver(self.version or best)
        if self.rocm:  # rocm_sdk comes later, and would refuse only after the driver has changed
            refuse(compatibility.against_rocm(self.machine, self.rocm, None), ROLE, allowed)
        objections = [*compatibility.against_driver(self.machine, release, rocm), *compatibility.system(self.machine)]
        enforce(self.changes, objections + azure.against_system(self.series, self.machine), ROLE, allowed)
        self._refuse_unsigned()
        source = self.installer.source(release)
        self._note_package()
        self.package = self.installer.install(source, release, self.package)

    def _use_distribution_driver(self) -> None:
        if self.package or self.broken:
            self.installer.install_distribution_driver()
        if self.broken and self.node.driver.loaded and self.changes.actions:
            self.as_loaded.set(without_firmware=True)
        if self.package or self.record.get("ours"):
            self._note_package()
            self.installer.remove()
            self.package = None

    def _note_package(self) -> None:
        if self.node.driver.loaded and self.as_loaded.get("package") is None:
            self.as_loaded.set(package=self.package.version if self.package else "")

    def _refuse_unsigned(self) -> None:
        if self.node.driver.secure_boot:
            dkms.require_enrolled_key("ubuntu" in System.here().ids)

    def _arrange_loading(self, installing: bool) -> None:
        node, late, old = self.node, self.options["late_load"], read(driver_load.CONF) or ""
        unit = driver_load.UNIT.path.exists()
        in_charge = bool(late or unit or self.broken or installing) and not driver_load.other_loaders()
        series = self.series if in_charge and not self.provider else None
        if late is None:
            late = "blacklist" in old or bool(series and series.gpus)
            blocked = node.driver.blacklisted_by or any(re.match(BLACKLISTS_DRIVER, w) for w in node.host.cmdline or ())
            unit = bool(late or unit or blocked)
        else:
            unit = late
        text = driver_load.conf_text(late, {**(series.options if series else {}), **self.parameters})
        if node.driver.loaded and text != old and self.as_loaded.get("conf") is None:
            self.as_loaded.set(conf=old)
        driver_load.set_unit(self.changes, unit and in_charge, self.series)
        driver_load.configure(self.changes, self.record, text)
        then = self.as_loaded.get("conf", text)
        if node.driver.loaded and re.findall("options.*", then) != re.findall("options.*", text):
            self.reasons.append("The parameters of amdgpu have changed since it was loaded.")
        elif node.driver.loaded and then != text and not all(gpu.partitions or gpu.hidden for gpu in node.gpus):
            self.reasons.append("The driver has not taken every GPU, and will load differently at the next boot.")

    def _compare_with_loaded(self, pinned: bool) -> None:
        loaded, package = self.node.driver.version, self.package
        now = package.version if package else ""
        differs = pinned and package is not None and package.module and not starts_with(loaded or "", package.module)
        if differs or self.as_loaded.get("package", now) != now:
            wanted = f"The driver {package.release or package.version}" if package else "The distribution's driver"
            running = f"the module {loaded}" if loaded else "the distribution's module"
            self.reasons.insert(0, f"{wanted} is installed, but {running} is still loaded.")
        elif self.as_loaded.get("without_firmware"):
            self.reasons.append("The driver was loaded before its firmware was installed.")

    def _add_warnings(self, plan: str) -> None:
        warn, newest = self.changes.warnings.append, self.kernels[-1]
        if self.broken and not self.reasons:
            step = "late_load: true" if self.node.driver.version else "source: amd"
            warn(f"amdgpu is loaded, and has taken no GPU. Validation names the cause; amdgpu_driver_{step} may help.")
        elif plan == driver_plan.KEEP and dkms.built(self.kernels[0]) and not dkms.built(newest):
            warn(f"Linux {newest}, which boots next, lacks the driver. Set amdgpu_driver_source: amd to build it.")
        elif plan == driver_plan.KEEP and self.series and not self.node.driver.version:
            warn(f"Azure asks for AMD's driver on {self.series.name}. To get it, set amdgpu_driver_source: amd.")

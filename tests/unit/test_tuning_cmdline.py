"""Kernel parameters: the merge with the user's, the reasons to reboot, and the boot loaders that the lab lacks."""

import os
import shutil
import sys

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.tuning import cmdline, loaders
from ansible_collections.gpuops.rocm.plugins.module_utils._bringup.tuning.targets import Targets
from ansible_collections.gpuops.rocm.plugins.module_utils._catalog.host import INSTINCT_CMDLINE, lacking
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes, Record, SetupError

from tests.lab.play import STANDINS

AMD = " ".join(INSTINCT_CMDLINE)
# Like SLES's grub2-mkconfig, it reads one file of settings and no folder.
MKCONFIG = '#!/bin/sh\n. "${0%/*}/grub"\necho "linux /vmlinuz $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT" > "$2"\n'


class Machine:
    def __init__(self, root, loader, entry):
        self.root, self.loader, self.entry, self.boots = root, loader, entry, 0
        (root / "proc/sys/kernel/random").mkdir(parents=True)
        self.boot()

    def boot(self, line=None):
        self.boots += 1
        (self.root / "proc/cmdline").write_text(line or self.entry())
        (self.root / "proc/sys/kernel/random/boot_id").write_text(str(self.boots))

    def tune(self, advised=INSTINCT_CMDLINE, stated=""):
        self.changes = Changes(False)
        targets, record = Targets("instinct", advised, stated.split()), Record(self.changes, "host-tuning", self.root)
        return cmdline.converge(self.changes, self.root, targets, record, self.loader)


@pytest.fixture(params=["sles", "rhel"])
def machine(request, tmp_path, monkeypatch):
    def sles(theirs):
        (tmp_path / "grub").write_text(f'GRUB_CMDLINE_LINUX=""\nGRUB_CMDLINE_LINUX_DEFAULT="{theirs}"\n')
        (tmp_path / "mkconfig").write_text(MKCONFIG)
        (tmp_path / "mkconfig").chmod(0o755)
        menu = tmp_path / "grub.cfg"
        menu.write_text(f"linux /vmlinuz {theirs}\n")
        return Machine(
            tmp_path,
            lambda: loaders.Grub(str(tmp_path / "mkconfig"), menu, tmp_path / "grub"),
            lambda: " ".join(menu.read_text().split()[2:]),
        )

    def rhel(theirs):
        shutil.copy(STANDINS / "grubby", tmp_path / "grubby.py")
        (tmp_path / "grubby").write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "$0.py" "$@"\n')
        (tmp_path / "grubby").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        (tmp_path / "entries").mkdir()
        (tmp_path / "entries/a.conf").write_text(f"options root=/dev/sda1 {theirs}\n")
        (tmp_path / "entries/b.conf").write_text("options root=/dev/sda1 pci=nomsi\n")
        entry = tmp_path / "entries/a.conf"
        return Machine(tmp_path, loaders.Grubby, lambda: " ".join(entry.read_text().split()[2:]))

    return {"sles": sles, "rhel": rhel}[request.param]


def test_the_users_parameters_are_kept_and_removal_restores_the_command_line(machine):
    node = machine("quiet pci=noaer,bfsort")
    due = ["The kernel must boot with pci=realloc=off iommu=pt."]
    assert node.tune() == due
    assert sorted(node.entry().split()) == ["iommu=pt", "pci=noaer,bfsort", "pci=realloc=off", "quiet"]
    assert (node.tune(), node.changes.actions) == (due, [])
    node.boot()
    assert (node.tune(), node.changes.actions) == ([], [])
    for _run in range(2):
        assert node.tune(advised=()) == ["The kernel must boot without pci=realloc=off iommu=pt."]
    assert node.entry() == "quiet pci=noaer,bfsort"
    node.boot()
    assert node.tune(advised=()) == []
    assert not (node.root / "var/lib/gpuops-rocm/host-tuning.json").exists()


def test_the_users_own_choice_is_overruled_only_on_request(machine):
    node = machine("pci=realloc=on iommu=pt pci=bfsort")
    assert (node.tune(), node.changes.actions) == ([], [])
    assert "has pci=realloc=on, so AMD's pci=realloc=off is not added" in node.changes.warnings[0]
    assert node.tune(stated="pci=realloc=off") == ["The kernel must boot with pci=realloc=off."]
    assert (lacking(INSTINCT_CMDLINE, node.entry().split()), node.changes.warnings) == ([], [])
    node.tune()
    assert sorted(node.entry().split()) == ["iommu=pt", "pci=bfsort", "pci=realloc=on"]


def test_huge_pages_keep_their_size(machine):
    node = machine("hugepagesz=1G hugepages=4")
    node.tune((), "hugepagesz=2M hugepages=4")
    assert node.entry() == "hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4"
    node.tune((), "hugepagesz=2M hugepages=4")
    assert node.changes.actions == []
    node.tune(())
    assert node.entry() == "hugepagesz=1G hugepages=4"


def test_a_node_that_boots_from_elsewhere_is_not_rebooted_for_ever(machine):
    node = machine("quiet")
    assert node.tune()
    node.boot("ip=dhcp")
    assert node.tune() == []
    assert "a reboot did not help" in node.changes.warnings[0]


def test_parameters_that_the_user_configured_but_has_not_booted_need_a_reboot(machine):
    node = machine(AMD)
    node.boot("quiet")
    assert (node.tune(), node.changes.actions) == ([f"The kernel must boot with {AMD}."], [])


@pytest.mark.parametrize("machine", ["rhel"], indirect=True)
def test_each_boot_entry_keeps_its_own_parameters(machine):
    node = machine("pci=noaer")
    other = node.root / "entries/b.conf"
    node.tune()
    assert other.read_text() == f"options root=/dev/sda1 pci=nomsi {AMD}\n"
    node.tune(advised=())
    assert other.read_text() == "options root=/dev/sda1 pci=nomsi\n"


@pytest.mark.parametrize("machine", ["sles"], indirect=True)
def test_a_grub_menu_that_lacks_the_parameters_is_not_installed(machine):
    node = machine("quiet")
    (node.root / "mkconfig").write_text('#!/bin/sh\necho "linux /vmlinuz other" > "$2"\n')
    with pytest.raises(SetupError, match=f"leaves out {AMD}"):
        node.tune()
    assert node.entry() == "quiet"

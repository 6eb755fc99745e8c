UNIT = "/etc/systemd/system/gpuops-gpu-partition.service"
FILES = "/sys/bus/pci/devices/*/current_compute_partition"


def test_only_the_host_with_a_mode_is_changed(host):
    used = host.backend.hostname == "used"
    assert host.check_output(f"cat {FILES}").split() == ["CPX" if used else "SPX"] * 8
    assert host.file(UNIT).exists == used


def test_systemd_accepts_the_unit_and_its_command_restores_the_mode_after_a_boot(host):
    if host.backend.hostname == "used":
        with host.sudo():
            assert host.run(f"systemd-analyze verify --man=no {UNIT}").stderr == ""
            host.check_output(f"echo SPX | tee {FILES}; sed -n 's/^ExecStart=//p' {UNIT} | sh")
        assert host.check_output(f"cat {FILES}").split() == ["CPX"] * 8

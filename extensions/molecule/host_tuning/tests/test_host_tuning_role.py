UNIT = "gpuops-host-tuning.service"
C2 = "/sys/devices/system/cpu/cpu0/cpuidle/state2/disable"


def test_the_unit_is_enabled(host):
    assert host.file(f"/etc/systemd/system/multi-user.target.wants/{UNIT}").linked_to == f"/etc/systemd/system/{UNIT}"


def test_systemd_accepts_the_unit_and_its_command_restores_the_setting_after_a_boot(host):
    if host.backend.hostname == "used":
        assert host.check_output(f"cat {C2}") == "1"
        with host.sudo():
            assert host.run(f"systemd-analyze verify --man=no {UNIT}").stderr == ""
            host.check_output(f"echo 0 > {C2}; sed -n 's/^ExecStart=//p' /etc/systemd/system/{UNIT} | sh")
        assert host.check_output(f"cat {C2}") == "1"

import pytest

OPEN_ALL = "set -e; for device in /dev/kfd /dev/dri/renderD*; do true <> $device; done"


@pytest.fixture
def used(host):
    return host.backend.hostname == "used"


def test_the_connecting_user_opens_every_device(host):
    assert host.run(OPEN_ALL).succeeded


def test_other_memberships_stay(host):
    assert {"sudo", "users", "render", "video"} <= set(host.user("ops").groups)


def test_others_stay_out(host):
    with host.sudo("nobody"):
        assert "Permission denied" in host.run(OPEN_ALL).stderr


def test_a_udev_rule_is_written_only_for_a_closed_device(host, used):
    assert host.file("/etc/udev/rules.d/70-gpuops-rocm.rules").exists == used


def test_a_directory_user_gets_access_and_no_local_account(host, used):
    assert not host.file("/etc/passwd").contains("dana")
    if used:
        assert {"accelerators", "render"} <= set(host.user("dana").groups)
        assert host.file("/dev/dri/renderD128").group == "accelerators"
        with host.sudo("dana"):
            assert host.run(OPEN_ALL).succeeded

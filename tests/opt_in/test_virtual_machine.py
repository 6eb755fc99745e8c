"""A host with a kernel of its own: real GRUB, DKMS, udev, systemd and dockerd, and one simulated GPU.

The tests follow one story, so they run in order. The lab restarts the guest from outside.
"""

import json
import shlex

import pytest

from tests.lab import Lab, amd_repository, vm
from tests.lab.play import playbook, role
from tests.support import serving
from tests.support.processes import wait_for

pytestmark = pytest.mark.timeout(3000)

CLOSED = 'SUBSYSTEM=="kfd|drm", GROUP="root", MODE="0600"\n'
# The image holds only vLLM's stand-in, since unpacking Debian would take minutes.
SYSTEM = [f"/usr/{name}:{top}/{name}:ro" for name in ("bin", "lib", "lib64") for top in ("", "/usr")]
KEY, AWKWARD = 'sk-$first"k3y0k3y%\\', '$A "%n" \\ é'
CLIENT = """import json, sys, urllib.request as web
asked, key = json.dumps({"model": "parrot", "prompt": "Hi"}).encode(), {"Authorization": "Bearer " + sys.stdin.read()}
print(json.load(web.urlopen(web.Request("http://127.0.0.1:8000/v1/completions", asked, key)))["choices"][0]["text"])
"""


@pytest.fixture(scope="module")
def host():
    with Lab() as lab:
        builder = lab.add("builder", profile=None)
        source = amd_repository.offer(builder)
        host = vm.add(lab)
        host.run("base64 -d | tar -C /srv -xz", stdin=builder.run("tar -C /srv -cz amd | base64").stdout)
        builder.stop()
        host.write("/etc/udev/rules.d/60-closed.rules", CLOSED)
        host.run("systemd-run --wait sh -c 'udevadm control --reload; udevadm trigger --settle -s kfd -s drm'")
        lab.registry.push("lab/vllm:1", files=serving.vllm_image("/usr/bin/python3"), tree=False)
        host.image = f"{lab.registry.address}/lab/vllm:1"
        host.share(lab.registry.address.rpartition(":")[2])
        host.settings = {
            "rocm_level": "quick",
            "rocm_expect": {"gpus": 1, "model": "MI300X", "memlock": "unlimited"},
            "validate_read_timeout": 120,  # emulation, on a busy machine
            "rocm_report_dir": lab.folder / "reports",
            "rocm_container_engine": "docker",
            "container_engine_docker_source": "distribution",
            "container_engine_docker_min_version": "20.10",
            "rocm_images": [host.image],
            "container_images_lock": lab.folder / "images.lock.json",
            "container_images_keep_free": "100MiB",
            "amdgpu_driver_version": "30.20.1",
            "rocm_sdk_version": "7.1.1",
            "host_tuning_kernel_parameters": "pcie_aspm=off",
            "host_tuning_sysctls": {"vm.nr_hugepages": 8},
            "host_tuning_huge_pages": "madvise",
            **{f"{role}_{key}": value for role in ("amdgpu_driver", "rocm_sdk") for key, value in source.items()},
        }
        yield host


def play(host, path, *flags, **variables):
    return playbook(path, [host], *flags, **{**host.settings, **variables})


def said(host, command, user="root"):
    return host.run(command, user, check=False).stdout.strip()


def can_open_the_gpu(host):
    return said(host, "true <> /dev/kfd && true <> /dev/dri/renderD128 && echo yes", "ops") == "yes"


def limits(host):
    """Locked memory and open files of a new login, and locked memory of a new service."""
    service = said(host, "systemd-run --quiet --pipe bash -c 'ulimit -l'")
    return [*said(host, "ulimit -l; ulimit -n", "ops").split(), service]


def test_a_bare_system_is_brought_up_and_told_to_reboot(host):
    assert not can_open_the_gpu(host)
    assert "unlimited" not in limits(host)
    boot = said(host, "cat /proc/sys/kernel/random/boot_id")
    done = play(host, "site.yml").passed()
    for words in ("1 node needs a reboot", "The driver 30.20.1 is installed", "must boot with pcie_aspm=off"):
        assert words in done.text, done
    assert said(host, "cat /proc/sys/kernel/random/boot_id") == boot
    assert can_open_the_gpu(host)
    assert limits(host) == ["unlimited", "1048576", "unlimited"]


def test_after_a_restart_all_is_in_force(host):
    host.restart()
    assert "pcie_aspm=off" in said(host, "cat /proc/cmdline").split()
    assert said(host, "cat /sys/module/amdgpu/version") == "6.16.6"
    assert said(host, "cat /proc/sys/vm/nr_hugepages") == "8"
    assert "[madvise]" in said(host, "cat /sys/kernel/mm/transparent_hugepage/enabled")
    assert said(host, "bash -lc hipconfig", "ops") == "7.1.1"
    assert said(host, "systemctl --failed --no-legend") == ""
    assert can_open_the_gpu(host)
    assert limits(host) == ["unlimited", "1048576", "unlimited"]
    volumes = " ".join(f"--volume={volume}" for volume in SYSTEM)
    inside = f"docker run --rm --network=none {volumes} $(docker images -q) bash -c 'ulimit -l; ulimit -n'"
    assert host.run(inside, "ops").stdout.split() == ["unlimited", "1048576"]


def test_a_second_run_passes_and_changes_nothing(host):
    done = play(host, "site.yml").passed()
    assert done.changed == {"vm": 0}, done
    assert "needs a reboot" not in done.text
    findings = json.loads((host.settings["rocm_report_dir"] / "report.json").read_text())["hosts"]["vm"]["findings"]
    passed = {finding["check"] for finding in findings if finding["status"] == "pass"}
    assert {"gpu.count", "gpu.access", "driver.loaded", "rdma.memlock", "container.engine", "container.image"} <= passed
    assert [finding for finding in findings if finding["check"] == "rdma.memlock" and finding["status"] != "pass"] == []


def serve(host, name, **config):
    for file, text in serving.parrot(name, **config).items():
        host.write(f"/srv/models/{name}/{file}", text)
    server = {"name": "chat", "model": f"/srv/models/{name}", "served_name": "parrot", "volumes": SYSTEM}
    server.update(env={"GREETING": AWKWARD}, max_model_len=1024)
    return play(host, "playbooks/serve.yml", vllm_image=host.image, vllm_api_key=KEY, vllm_servers=[server])


def completion(host):
    return host.run(f"python3 -c {shlex.quote(CLIENT)}", "ops", check=False, stdin=KEY).stdout.strip()


def test_a_server_runs_under_systemd_and_docker(host):
    serve(host, "first").passed()
    assert completion(host) == "first"
    journal = said(host, "journalctl --unit=vllm-chat --output=cat")
    seen = json.loads(journal.partition("started with ")[2].splitlines()[0])
    assert (seen["greeting"], seen["gpus"]) == (AWKWARD, ["/dev/dri/renderD128"])
    assert "k3y" not in journal + said(host, "ps -eww -o args; systemctl show vllm-chat")


def test_settings_that_fail_are_undone(host):
    done = serve(host, "second", lab_dies="torch.OutOfMemoryError: HIP out of memory.")
    done.refused("It died after", "HIP out of memory", "chat is back on its last working settings")
    assert completion(host) == "first"


def test_an_upgrade_is_proven_only_after_the_restart(host):
    newer = ["playbooks/upgrade.yml", "-t", "amdgpu_driver,rocm_sdk"]
    host.settings.update(amdgpu_driver_version="30.30.4", rocm_sdk_version="7.2.4")
    play(host, *newer).refused("vm: Changed, and not proven until it has rebooted.", "The driver 30.30.4 is installed")
    assert said(host, "cat /sys/module/amdgpu/version") == "6.16.6"
    host.restart()
    assert "1 of 1 nodes are upgraded" in play(host, *newer).passed().text
    assert said(host, "cat /sys/module/amdgpu/version") == "6.16.13"
    assert said(host, "bash -lc hipconfig", "ops") == "7.2.4"


def test_the_server_has_started_at_boot(host):
    wait_for(lambda: completion(host) == "first", 600)
    assert said(host, "journalctl --boot --unit=vllm-chat | grep -c 'started with'") == "1"


def test_docker_is_restarted_only_once_no_container_runs(host):
    def engine():
        settings = {"container_engine_docker_settings": {"labels": ["lab=new"]}}
        return role("container_engine", host, **host.settings, **settings).passed()

    labels = "docker info --format '{{.Labels}}'"
    container = said(host, "docker ps --quiet")
    assert "container_engine_allow_restart" in engine().text
    assert (said(host, labels), said(host, "docker ps --quiet"), completion(host)) == ("[]", container, "first")
    host.run("systemctl stop vllm-chat")
    assert said(host, "systemctl is-failed vllm-chat; docker ps --all --quiet") == "inactive"
    engine()
    assert said(host, labels) == "[lab=new]"

"""site.yml on lab hosts with Podman, from first login to a report."""

import json
import uuid

import pytest

from tests.lab import PODMAN, SETTINGS, Lab
from tests.lab.play import playbook, state


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.digest = lab.registry.push("lab/debian:12")
        self.image = f"{lab.registry.address}/lab/debian:12"
        self.lock = lab.folder / "images.lock.json"

    def site(self, hosts, *flags, **variables):
        self.reports = self.lab.folder / uuid.uuid4().hex
        ours = {"rocm_images": [self.image], "container_images_lock": self.lock, "rocm_report_dir": self.reports}
        return playbook("site.yml", hosts, *flags, **{**SETTINGS, **ours, **variables})

    def listed(self, name):
        return (self.reports / name).read_text().split()

    def findings(self, host):
        return json.loads((self.reports / "report.json").read_text())["hosts"][host]["findings"]

    def problem_checks(self, host):
        return {finding["check"] for finding in self.findings(host) if finding["status"] != "pass"}


@pytest.fixture(scope="module")
def cluster():
    with Lab() as lab:
        yield Cluster(lab)


@pytest.fixture(scope="module")
def fresh(cluster):
    """Hosts that no test may change."""
    return [cluster.lab.add(name) for name in ("fresh01", "fresh02")]


@pytest.fixture(scope="module")
def ready(cluster):
    hosts = [cluster.lab.add(name) for name in ("node01", "node02")]
    assert all(cluster.site(hosts).passed().changed.values())
    assert cluster.listed("fit.txt") == ["node01", "node02"]
    return hosts


def test_a_dry_run_on_fresh_hosts_shows_the_changes_and_makes_none(cluster, fresh, tmp_path):
    before = [state(host) for host in fresh]
    done = cluster.site(fresh, "--check", "--diff", container_images_lock=tmp_path / "lock").passed()
    for change in ("add ops to the group render", "install podman", "install rdma-core", "+root - memlock 8192"):
        assert done.output.count(change) == 2, done
    assert [state(host) for host in fresh] == before
    assert not (tmp_path / "lock").exists()


@pytest.mark.parametrize(
    ("variables", "phrases"),
    [
        ({"rocm_level": "quik"}, ("rocm_level", "quick")),
        ({"rocm_expect": {"gpu": 8}}, ("rocm_expect", "'gpus'")),
        ({"rocm_images": ["Rocm/PyTorch::7"]}, ("rocm_images",)),
        ({"rdma_memlock": "plenty"}, ("rdma_memlock", "unlimited")),
    ],
)
def test_bad_input_stops_the_run_before_any_change(cluster, fresh, variables, phrases):
    before = state(fresh[0])
    cluster.site(fresh[:1], **variables).refused(*phrases)
    assert state(fresh[0]) == before


def test_a_damaged_lock_file_stops_the_run_before_any_change(cluster, fresh, tmp_path):
    lock, text = tmp_path / "images.lock.json", '<<<<<<< HEAD\n{"format": 1'
    lock.write_text(text)
    before = state(fresh[0])
    cluster.site(fresh[:1], container_images_lock=lock).refused(lock.name)
    assert state(fresh[0]) == before
    assert lock.read_text() == text


def test_after_site_a_user_can_open_the_gpus_and_the_pinned_image_runs(cluster, ready):
    for host in ready:
        assert host.run("true <> /dev/kfd && ulimit -l", user="ops").stdout == "8192\n"
        assert host.run("podman info --format {{.Store.GraphDriverName}}", user="ops").stdout == "overlay\n"
        pinned = f"{cluster.image.removesuffix(':12')}@{cluster.digest}"
        assert host.run(f"podman run --rm --pull=never {pinned} sh -c 'ulimit -l'", "ops").stdout == "8192\n"


def test_a_second_run_changes_nothing_and_proves_each_part(cluster, ready):
    done = cluster.site(ready).passed()
    assert done.changed == {"node01": 0, "node02": 0}
    assert "WARNING" not in done.output
    assert cluster.problem_checks("node01") == set()
    proven = {finding["check"] for finding in cluster.findings("node01")}
    assert {"gpu.count", "gpu.access", "driver.loaded", "rdma.memlock", "container.engine", "container.image"} <= proven


def test_accept_as_root_gives_root_the_image_that_site_gave_the_user(cluster, ready, tmp_path):
    host, ours = ready[0], {"rocm_images": [cluster.image], "container_images_lock": cluster.lock}
    has_image = f"podman image exists {cluster.image.removesuffix(':12')}@{cluster.digest}"
    assert host.run(has_image, check=False).returncode
    given = {**SETTINGS, **ours, "accept_wait": 0, "validate_history_dir": tmp_path, "rocm_report_dir": tmp_path}
    done = playbook("playbooks/accept.yml", [host], "--become", **given)
    assert host.run(has_image, check=False).returncode == 0, done
    host.run("cd /root/gpuops-runs/node01/accept; touch stop; flock -w 60 lock true")
    assert not list(tmp_path.glob("ticket-*")), done


def test_unfit_unreachable_and_failed_nodes_are_named_while_the_others_continue(cluster, ready):
    sick = cluster.lab.add("sick", faults=["gpu_missing"], packages=PODMAN)
    lost, broken = map(cluster.lab.add, ("lost", "broken"))
    lost.stop()
    broken.run(": > /etc/apt/sources.list")
    done = cluster.site([lost, broken, sick, *ready]).refused("2 of 5 nodes are fit")
    assert cluster.listed("fit.txt") == ["node01", "node02"]
    assert sorted(cluster.listed("unfit.txt")) == ["broken", "lost", "sick"]
    assert "gpu.count" in cluster.problem_checks("sick")
    assert cluster.problem_checks("lost") == {"host.reachable"}
    assert "Unable to locate package podman" in json.dumps(cluster.findings("broken"))
    assert "sick FAIL gpu.count" in done.text

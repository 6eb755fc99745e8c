"""Run playbooks and roles against lab hosts, and see what they did."""

import json
import re
import shlex
import uuid
from pathlib import Path

from tests.support.ansible import ansible

STANDINS = Path(__file__).with_name("standins")


class Run:
    def __init__(self, done):
        self.status, self.output = done.returncode, done.stdout
        self.text = " ".join(done.stdout.split())  # Ansible wraps its messages
        self.changed = {host: int(n) for host, n in re.findall(r"^(\S+) +: ok=\d+ +changed=(\d+)", done.stdout, re.M)}

    def __repr__(self):
        return self.output

    def passed(self):
        assert self.status == 0, self.output
        return self

    def refused(self, *phrases):
        assert self.status != 0, self.output
        assert all(phrase in self.text for phrase in phrases), self.output
        return self


def playbook(path, hosts, *flags, **variables):
    lab = hosts[0].lab
    inventory = lab.inventory(lab.folder / f"cluster-{uuid.uuid4().hex}", hosts, **variables)
    return Run(ansible("ansible-playbook", path, "-i", inventory, *flags, timeout=hosts[0].play_timeout))


def role(name, host, *flags, **variables):
    path = host.lab.folder / f"{name}.yml"
    path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, "roles": [f"gpuops.rocm.{name}"]}]))
    return playbook(path, [host], *flags, **variables)


def state(host):
    """Every file that a role could have touched, with its time of change.

    Folders mounted from the machine are left out: the host cannot write there, and other tests do.
    """
    folders = "/etc /dev/kfd /dev/dri /data /opt /usr/bin /usr/local /var/lib/dpkg /var/lib/apt /var/lib/containers"
    lent = "".join(f"-path {shlex.quote(path)} -prune -o " for path in ("/etc/hosts", *host.lent))
    listing = host.run(f"find {folders} {lent}-printf '%p %C@\\n'; true")  # a host may lack some folders
    return set(listing.stdout.splitlines())


def stand_in_for_systemd(host):
    host.write("/usr/local/lib/daemon.py", (STANDINS / "daemon.py").read_text(), 0o755)
    host.run("mkdir -p /run/standin /run/systemd/system; ln -s ../lib/daemon.py /usr/local/bin/systemctl")


def offer_docker(host):
    """Give a host a stand-in for Docker's repository, and return the variables that point at it."""
    host.install("--no-install-recommends", "gpg", "gpg-agent")
    fingerprint = host.run("sh", stdin=(STANDINS / "docker-repository").read_text()).stdout.strip()
    return {
        "container_engine_docker_repository": "file:///srv/docker",
        "container_engine_docker_key_fingerprint": fingerprint,
    }

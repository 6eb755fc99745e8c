"""A node and its neighbours, each with a real lldpd in a network namespace. It prints the node's switch facts."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpuops.rocm.plugins.module_utils._base.process import poll
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts import network, switches
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe.take import in_child, take


def run(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, timeout=30).stdout


def ip(command):
    run("ip", *command.split())


def start(name, lines):
    inside = ["ip", "netns", "exec", name] if name else []
    Path(f"/run/{name}.conf").write_text(
        "\n".join(["configure lldp tx-interval 1", "configure lldp tx-hold 60", *lines, ""])
    )
    options = ["-u", f"/run/{name}.socket"] if name else []
    argv = [*inside, "lldpd", "-d", *options, "-O", f"/run/{name}.conf"]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)


def count_neighbours():
    with contextlib.suppress(subprocess.CalledProcessError):
        return run("lldpcli", "-f", "keyvalue", "show", "neighbors").count(".chassis.descr=")
    return 0


def read(interfaces, user=0):
    blank = dict.fromkeys(("state", "physical_state", "rate_gbit_s", "adapter", "firmware", "gids"))
    ports = [
        network.Port(device, 1, link_layer="Ethernet", interface=name, bridges=[], errors={}, fabric=True, **blank)
        for device, name in interfaces.items()
    ]

    def as_user():
        os.environ["PATH"] = "/usr/bin"
        os.setgid(user)
        os.setuid(user)
        snapshot = take("/", lambda asked: switches.read(asked, ports))
        return json.dumps({"switches": switches.read(snapshot, ports), "stalled": snapshot.stalled()}).encode()

    return json.loads(in_child(as_user, 30))


def main(given):
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    ip("link set lo up")
    for name, neighbour in given["neighbours"].items():
        ip(f"netns add {name}")
        for own, theirs in neighbour["cables"].items():
            ip(f"link add name {own} up type veth peer name {theirs} netns {name}")
            ip(f"-n {name} link set {theirs} up")
    for command in given["commands"]:
        ip(command)
    daemon = start("", ["configure lldp status rx-only"])
    for name, neighbour in given["neighbours"].items():
        start(name, neighbour["settings"])
    if poll(count_neighbours, 60, 0.2, until=lambda count: count == given["heard"]) != given["heard"]:
        sys.exit(run("lldpcli", "show", "neighbors"))
    found = {"root": read(given["ports"]), "group": read(given["ports"], 100), "user": read(given["ports"], 1000)}
    os.killpg(daemon.pid, signal.SIGSTOP)
    print(json.dumps({**found, "hung": read(given["ports"])}))


main(json.load(sys.stdin))

#!/usr/bin/python3
"""Stands for `systemctl` and `docker`, by the name that it is called by, on hosts that can run neither daemon.

The output follows systemctl(1)'s `show` and docker(1)'s `ps --quiet`. Under /run/standin, `calls` logs what changes
state, `containers` lists running containers, `disabled` marks a disabled unit, and `docker` has the daemon's state.
"""

import json
import os
import resource
import sys
from pathlib import Path

STATE = Path("/run/standin")
DAEMON = STATE / "docker"
# As on Amazon's images, the unit also passes a setting as a flag. dockerd will not start with both.
FLAGS = {"log-level"}


def text(path, otherwise=""):
    return Path(path).read_text() if Path(path).exists() else otherwise


def unit(name):
    if name == "docker.service" and os.path.exists("/usr/bin/dockerd"):
        pid = json.loads(text(DAEMON, "{}")).get("pid", 0)
        boot = "disabled" if (STATE / "disabled").exists() else "enabled"
        return {"Id": name, "MainPID": pid, "ActiveState": "active" if pid else "inactive", "UnitFileState": boot}
    if name in ("ssh.service", "sshd.service"):  # on Debian the second is an alias
        loaded = dict(line.split("=") for line in text(STATE / "ssh").splitlines() if line.startswith("Limit"))
        limits = {f"{key}Soft": loaded.get(key, 1024) for key in ("LimitMEMLOCK", "LimitNOFILE")}
        return {"Id": "ssh.service", "MainPID": text("/run/sshd.pid").strip(), **limits}
    if name == "systemd-logind.service":
        return {"Id": name, "ActiveState": "active"}
    return {"Id": name, "LoadState": "not-found"}


def systemctl(verb, *words):
    if verb == "show":
        asked = words[0].removeprefix("--property=").split(",")
        units = [{"LoadState": "loaded", **unit(name)} for name in words[1:]]
        print("\n".join("".join(f"{k}={v}\n" for k, v in each.items() if k in asked) for each in units), end="")
        return
    if verb == "reset-failed":
        return
    with open(STATE / "calls", "a") as log:
        print(verb, *words, file=log)
    if verb == "daemon-reload":
        (STATE / "ssh").write_text("".join(map(text, sorted(Path("/etc/systemd/system/ssh.service.d").glob("*")))))
    elif verb == "enable":
        (STATE / "disabled").unlink()
    elif verb in ("start", "restart"):
        DAEMON.unlink(missing_ok=True)
        (STATE / "containers").unlink(missing_ok=True)
        settings = json.loads(Path("/etc/docker/daemon.json").read_bytes() if text("/etc/docker/daemon.json") else "{}")
        if FLAGS & set(settings):
            sys.exit("Job for docker.service failed because the control process exited with error code.")
        DAEMON.write_text(json.dumps({"pid": os.getpid(), **settings}))


def docker(_flag, _socket, verb, *words):
    if not DAEMON.exists():
        sys.exit("Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?")
    if verb == "ps":
        print(text(STATE / "containers"), end="")
    elif verb == "run":
        for name, limit in json.loads(text(DAEMON)).get("default-ulimits", {}).items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), (limit["Soft"], limit["Hard"]))
        os.execv(words[-2], words[-2:])


{"systemctl": systemctl, "docker": docker}[Path(sys.argv[0]).name](*sys.argv[1:])

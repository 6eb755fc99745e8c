#!/usr/bin/python3
"""Stands in for `systemctl` and `journalctl`, by the name that it is called by, and really runs a unit's commands.

It follows systemd.service(5) and systemd.syntax(7) for a simple service. Like systemd, it runs a unit as it was at the
last `daemon-reload`. Under /run/services, `calls` logs the calls that change state. `systemctl boot` exists only here:
it stops every service and starts the enabled ones.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

UNITS, STATE = Path("/etc/systemd/system"), Path("/run/services")
WANTS = UNITS / "multi-user.target.wants"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def words(line):
    def unescape(found):
        return chr(int(found[1][1:], 16)) if found[1][0] == "x" else {"\\": "\\", '"': '"'}[found[1]]

    assert "%" not in line.replace("%%", ""), f"a specifier in {line}"
    found = re.findall(r'"((?:[^"\\]|\\.)*)"|(\S+)', line.replace("%%", "%"))
    return [plain or re.sub(r"\\(x..|.)", unescape, quoted) for quoted, plain in found]


class Service:
    def __init__(self, name):
        self.name, self.file = name, STATE / "loaded" / name
        self.journal, self.record = STATE / f"{name}.journal", STATE / f"{name}.json"

    def values(self, key):
        return re.findall(rf"^{key}=(.*)$", self.file.read_text(), re.M)

    def state(self):
        return json.loads(self.record.read_text()) if self.record.exists() else {"ActiveState": "inactive"}

    def note(self, state, pid=0, status=0):
        draft = self.record.with_suffix(".new")
        draft.write_text(
            json.dumps({"ActiveState": state, "MainPID": pid, "ExecMainStatus": status, "by": os.getpid()})
        )
        draft.replace(self.record)

    def spawn(self, line):
        env = dict(word.split("=", 1) for each in self.values("Environment") for word in words(each))
        for path in self.values("EnvironmentFile"):
            for name, value in re.findall(r'^(\w+)="(.*)"$', Path(path).read_text(), re.M):
                env[name] = re.sub(r'\\(["\\$`])', r"\1", value)
        assert "$" not in line.replace("$$", ""), f"a variable in {line}"
        argv = [word.replace("$$", "$") for word in words(line.removeprefix("-"))]
        child = subprocess.Popen(argv, env={"PATH": PATH, **env}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        threading.Thread(target=self.copy, args=[child.stdout]).start()
        return child

    def copy(self, stream):
        for line in stream:
            with open(self.journal, "ab") as journal:
                journal.write(b"%.6f %s\n" % (time.time(), line.rstrip(b"\n")))

    def run_all(self, key):
        for line in self.values(key):
            assert self.spawn(line).wait() == 0 or line.startswith("-")

    def supervise(self):
        stop = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        while not stop.is_set():
            self.run_all("ExecStartPre")
            main = self.spawn(*self.values("ExecStart"))
            self.note("active", main.pid)
            while main.poll() is None and not stop.is_set():
                time.sleep(0.1)
            self.note("deactivating", status=main.poll() or 0)
            if main.poll() is None:
                self.run_all("ExecStop")
                main.terminate()
            status = main.wait()
            self.run_all("ExecStopPost")
            if self.values("Restart") != ["always"]:
                break
            self.note("activating", status=status)
            again = time.monotonic() + float(*self.values("RestartSec"))
            while time.monotonic() < again and not stop.is_set():
                time.sleep(0.1)

    def start(self):
        if not self.file.exists():
            sys.exit(f"Failed to start {self.name}: Unit {self.name} not found.")
        if not self.record.exists():
            with open(STATE / "errors", "ab") as errors:
                streams = {"stdin": subprocess.DEVNULL, "stdout": errors, "stderr": errors}
                child = subprocess.Popen([sys.argv[0], "supervise", self.name], start_new_session=True, **streams)
            until(lambda: self.record.exists() or child.poll() is not None)

    def stop(self):
        with contextlib.suppress(KeyError):
            os.kill(self.state()["by"], signal.SIGTERM)
        until(lambda: not self.record.exists())

    def show(self):
        boot = "enabled" if (WANTS / self.name).is_symlink() else "disabled"
        load = "loaded" if self.file.exists() else "not-found"
        return {"Id": self.name, "LoadState": load, "UnitFileState": boot, "MainPID": 0, **self.state()}


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def reload():
    (STATE / "loaded").mkdir(exist_ok=True)
    for path in (STATE / "loaded").iterdir():
        if not (UNITS / path.name).exists():
            path.unlink()
    for path in UNITS.glob("vllm-*.service"):
        shutil.copy(path, STATE / "draft")
        (STATE / "draft").replace(STATE / "loaded" / path.name)


def boot():
    services = [Service(path.name) for path in (STATE / "loaded").iterdir()]
    for service in services:
        service.stop()
    reload()
    for service in services:
        if (WANTS / service.name).is_symlink():
            service.start()


def systemctl(verb, *rest):
    service = Service(rest[-1]) if rest else None
    if verb == "show":
        asked = rest[0].removeprefix("--property=").split(",")
        print("\n".join(f"{key}={value}" for key, value in service.show().items() if key in asked))
        return
    if verb == "supervise":
        try:
            service.supervise()
        finally:
            service.record.unlink(missing_ok=True)
        return
    with open(STATE / "calls", "a") as calls:
        print(verb, *rest, file=calls)
    if verb == "enable":
        assert service.values("WantedBy") == ["multi-user.target"]
        (WANTS / service.name).symlink_to(UNITS / service.name)
    elif verb == "disable":
        (WANTS / service.name).unlink(missing_ok=True)
    elif service:
        for step in {"start": [service.start], "stop": [service.stop], "restart": [service.stop, service.start]}[verb]:
            step()
    else:
        {"daemon-reload": reload, "boot": boot}[verb]()


def journalctl(*flags):
    given = dict(flag.partition("=")[::2] for flag in flags)
    journal, since = Service(given["--unit"]).journal, float(given.get("--since", "@0")[1:])
    entries = [line.partition(b" ") for line in journal.read_bytes().split(b"\n")[:-1]] if journal.exists() else []
    lines = [text + b"\n" for stamp, _space, text in entries if float(stamp) >= since]
    sys.stdout.buffer.writelines(lines[-int(given.get("--lines", 0)) :])


if __name__ == "__main__":
    STATE.mkdir(exist_ok=True)
    WANTS.mkdir(parents=True, exist_ok=True)
    {"systemctl": systemctl, "journalctl": journalctl}[Path(sys.argv[0]).name](*sys.argv[1:])

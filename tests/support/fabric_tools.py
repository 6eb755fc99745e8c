"""Debian's own lldpd, ibsim, opensm and ibnetdiscover, in a root of their own. ``debian.run`` gives it no network."""

import json

from . import debian

PACKAGES = ("lldpd", "iproute2", "ibsim-utils", "opensm", "infiniband-diags", "dash", "mount", "util-linux", "python3")


def _unpack(suite, folder):
    suite.unpack(folder, *PACKAGES, "coreutils")
    (folder / "run").mkdir(exist_ok=True)
    (folder / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n_lldpd:x:100:100::/run/lldpd:/bin/false\n")
    (folder / "etc/group").write_text("root:x:0:\n_lldpd:x:100:\n")
    (folder / "etc/hosts").write_text("127.0.0.1 localhost\n")


def scene(name, given=None):
    """What a module of ``tests/support/scenes/`` prints there, as data. Whatever it starts ends with it."""
    root = debian.made("fabric-tools", _unpack, [("bookworm",)])
    argv = ["/usr/bin/python3", f"/checkout/tests/support/scenes/{name}.py"]
    env = {"PYTHONPATH": "/checkout/playbooks/collections", "PATH": "/usr/bin:/usr/sbin:/bin:/sbin"}
    done = debian.run(root, argv, json.dumps(given), env)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)

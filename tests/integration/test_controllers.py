"""Ansible set-ups that cannot work are reported, with their fix."""

import pytest

from tests.lab import Lab
from tests.lab.play import role
from tests.support import tools
from tests.support.ansible import ansible

# The prompt is the one in ansible/ansible#85837. When no password is needed, it runs the classic sudo.
SUDO_RS = """#!/bin/sh
[ "$1" = --version ] && echo "sudo-rs 0.2.8" >&2 && exit
[ -e /run/no-password ] && exec /usr/bin/sudo "$@"
while [ $# -gt 0 ] && [ "$1" != -p ]; do shift; done
[ $# = 0 ] && echo "sudo-rs: interactive authentication is required" >&2 && exit 1
printf '[sudo: %s] Password: ' "$2" >&2
read -r _password
exit 1
"""


def test_sudo_rs_is_named_where_it_would_ask_for_the_password(tmp_path):
    (tmp_path / "password").write_text("secret\n")
    password_flags = ("--become-password-file", tmp_path / "password")

    def run(*flags, **variables):
        return role("gpu_partition", host, *flags, **variables)

    with Lab() as lab:
        host = lab.add("node01", profile=None)
        host.write("/usr/local/bin/sudo", SUDO_RS, 0o755)
        run("--become", *password_flags).refused("install the classic sudo")
        host.run("ln -s /usr/bin/sudo /usr/local/bin/sudo.ws")
        warned = run(ansible_become_password="secret").passed()
        assert "To get on, add -e ansible_become_exe=sudo.ws" in warned.text
        assert "sudo-rs" not in run().passed().text
        run("--become", *password_flags, "-e", "ansible_become_exe=sudo.ws", gpu_partition_state="absent").passed()
        host.run("touch /run/no-password")
        run("--become", *password_flags).passed()


@pytest.mark.release
def test_mitogen_is_refused_before_any_node_is_reached(tmp_path):
    folder = tools.installed("mitogen")
    [plugins] = folder.parent.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
    env = {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": str(plugins)}
    for playbook in ("playbooks/validate.yml", "site.yml"):
        flags = ("-i", "node01,", "-c", "local", "--check", "-e", f"rocm_report_dir={tmp_path}")
        done = ansible(folder / "ansible-playbook", playbook, *flags, env=env)
        assert done.returncode and "ANSIBLE_STRATEGY=linear" in done.stdout, done.stdout

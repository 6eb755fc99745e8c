"""The first contact of site.yml with a node."""

from types import SimpleNamespace

from ansible.errors import AnsibleConnectionFailure
from ansible_collections.gpuops.rocm.plugins.plugin_utils._flows.task import Task


def log_in(run_command):
    action = SimpleNamespace(_task=SimpleNamespace(check_mode=False, _uuid=""), _low_level_execute_command=run_command)
    return Task(action, {"inventory_hostname": "node01"}).log_in(60)


def test_a_banner_is_no_failure():
    assert log_in(lambda *_command, **_how: {"rc": 0, "stdout": "Welcome\n", "stderr": "Authorised use only\n"}) == {}


def test_a_login_that_runs_no_command_fails_with_the_nodes_message():
    answer = log_in(lambda *_command, **_how: {"rc": 1, "stdout": "", "stderr": "Your password has expired.\n"})
    assert answer == {"failed": True, "msg": "The login runs no command. Your password has expired."}


def test_a_lost_host_is_unreachable():
    def refuse(*_command, **_how):
        raise AnsibleConnectionFailure("Connection refused")

    assert log_in(refuse) == {"unreachable": True, "msg": "Connection refused"}

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: run_tests
short_description: (Internal) Run the tests of the gate on a node
version_added: 0.2.0
description: It runs them while the controller waits, or detached for a long burn-in and for C(accept).
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.attributes.no_diff
  - gpuops.rocm.attributes.internal
options:
  action:
    description:
      - V(run) returns the results. The others are for a detached run.
      - V(take) collects the results and deletes them, and V(keep) stores O(result) as that of the tests across nodes.
    type: str
    choices: [run, start, status, stop, collect, take, keep]
    required: true
  request:
    description: The tests to run or to start.
    type: dict
  result:
    description: The result to keep.
    type: dict
  repeat:
    description: For V(start), which finished tests to run again.
    type: str
    choices: [none, failed, all]
    default: none
  kind:
    description: Which detached run.
    type: str
    choices: [accept, burn_in]
  directory:
    description: The folder of the detached runs.
    type: str
  host:
    description: The name of the host in the inventory.
    type: str
  wait:
    description: For V(status), how many seconds to wait for the end.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Get the run's status
  gpuops.rocm.run_tests:
    action: status
    kind: accept
    directory: ~/gpuops-runs
    host: "{{ inventory_hostname }}"
"""

import time
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._base.lifeline import end_with_connection
from ..module_utils._runner import control, runner
from ..module_utils._runner.folder import Folder
from ..module_utils._runner.request import ACROSS_NODES


def act(folder: Folder, arguments: Mapping[str, Any]) -> dict[str, Any]:
    action = arguments["action"]
    if action == "start":
        return {"changed": control.start(folder, arguments["request"], arguments["repeat"])}
    if action == "stop":
        return {"changed": control.stop(folder)}
    if action == "keep":
        folder.keep(ACROSS_NODES, {**arguments["result"], "ended": time.time()})
        return {"changed": True}
    control.wait(folder, arguments["wait"])
    if action == "status":
        return {}
    results = control.collect(folder)
    if action == "take" and not folder.is_running():
        control.forget(folder)
    return {"tests": results}


def main() -> None:
    arguments = {
        "action": {
            "type": "str",
            "choices": ["run", "start", "status", "stop", "collect", "take", "keep"],
            "required": True,
        },
        "request": {"type": "dict"},
        "result": {"type": "dict"},
        "repeat": {"type": "str", "choices": ["none", "failed", "all"], "default": "none"},
        "kind": {"type": "str", "choices": list(control.KINDS)},
        "directory": {"type": "str"},
        "host": {"type": "str"},
        "wait": {"type": "int", "default": 0},
    }
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True)
    with failing(module, OSError):
        if module.params["action"] == "run":
            end_with_connection()
            module.exit_json(changed=False, tests=runner.run(module.params["request"]))
        folder = control.folder_of(*(module.params[name] for name in ("directory", "host", "kind")))
        result = {"changed": False, **({} if module.check_mode else act(folder, module.params)), "run": folder.status()}
        module.exit_json(**result, damaged=list(folder.damaged.values()))


if __name__ == "__main__":
    main()

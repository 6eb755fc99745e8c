#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: wait_for_jobs
short_description: Wait until no GPU job runs on a node
version_added: 0.1.0
description:
  - A job is a process with memory or a queue on a GPU, or a Slurm job. The task does not fail on a busy node.
  - Changes nothing. In check mode it does not wait.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes.read_only
options:
  timeout:
    description: How many seconds to wait.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: Give the jobs an hour
  gpuops.rocm.wait_for_jobs:
    timeout: 3600
  become: true
  register: jobs
"""

RETURN = r"""
idle:
  description: Whether no job runs.
  type: bool
  returned: success
msg:
  description: A sentence that names the job.
  type: str
  returned: when one runs
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._system import busy


def main() -> None:
    module = AnsibleModule(argument_spec={"timeout": {"type": "int", "default": 0}}, supports_check_mode=True)
    work = busy.wait(0 if module.check_mode else module.params["timeout"])
    module.exit_json(changed=False, idle=not work, **({"msg": work} if work else {}))


if __name__ == "__main__":
    main()

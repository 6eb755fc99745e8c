#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: train_job
short_description: Look at, start or stop one node's part of a training job
version_added: 0.1.0
description:
  - A step of the role C(gpuops.rocm.train). Use the role, not this.
  - A job runs under a supervisor that stays on the node, keeps the log, and ends the job when another node fails.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment: gpuops.rocm.attributes.no_diff
options:
  job:
    description: The job's name. Without it, the result has C(jobs), with every job that the node knows.
    type: str
  directory:
    description: Where the node keeps its jobs.
    type: str
    required: true
  host:
    description: The node's name in the inventory.
    type: str
    required: true
  needs:
    description: What the job needs of the node. With it, the result has C(ready).
    type: dict
  record:
    description: A new run to record.
    type: dict
  launch:
    description: This node's command in the new run.
    type: dict
  files:
    description: Files to write into the job's work folder, by name.
    type: dict
    default: {}
  project:
    description: A zip archive, in base64, to unpack into the work folder. The action plugin sets it.
    type: str
    version_added: 0.2.0
  keeper:
    description: The program, in base64, that supervises and restarts a Slurm batch job. The action plugin sets it.
    type: str
    version_added: 0.2.0
  verdict:
    description: Whose fault the failure of the latest run was, to be kept with it.
    type: dict
    version_added: 0.2.0
  port:
    description: Where the first node's supervisor listens.
    type: int
  key:
    description: The key with which the supervisors authenticate each other. The action plugin sets it.
    type: str
  secrets:
    description: Secret variables for the job. The action plugin sets them.
    type: dict
    default: {}
  stop:
    description: The C(id) of the run to end, or null for any, and the C(state) and C(why) to record.
    type: dict
  wait:
    description: Seconds to wait for the job's end.
    type: int
    default: 0
  figures:
    description: Whether to read the whole log for the run's figures.
    type: bool
    default: false
  log_bytes:
    description: With O(figures), how much of the log's end to return.
    type: int
    default: 0
"""

EXAMPLES = r"""
- name: See how this node's part stands
  gpuops.rocm.train_job:
    job: llama3.1_8B-BF16
    directory: ~/gpuops-jobs
    host: "{{ inventory_hostname }}"
"""

RETURN = r"""
record:
  description: The latest run that the node knows of, or null.
  type: dict
  returned: success
status:
  description: The state of this node's part of that run, or null.
  type: dict
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._workloads.training.control import ARGUMENTS, act


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    with failing(module, OSError):
        module.exit_json(**act(module.params, module.check_mode))


if __name__ == "__main__":
    main()

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: collective_bench
short_description: Find the slow, wrong or dead node, or the bad link, of a cluster
version_added: 0.1.0
description:
  - Runs all-reduces through RCCL between pairs of similar nodes, retests suspects against good nodes, and then
    runs all good nodes together. Also tests each RDMA rail, rccl-tests under mpirun, the rendezvous port and shared
    folders.
  - Each node is launched once, so it works with more hosts than forks. The death of any node does not end the run.
  - Take the four steps in four tasks, on all hosts, with the linear strategy. Fewer than two hosts give no finding.
  - Leaves no file, process or container, so it also runs in check mode.
author: The gpuops.rocm maintainers (!UNKNOWN)
extends_documentation_fragment:
  - gpuops.rocm.options.engine
  - gpuops.rocm.attributes.read_only
notes:
  - A faulty or lost node is reported in the returned C(verdict). The task fails only on bad arguments.
  - O(timeout), O(trial_timeout), O(all_pairs), O(min_gb_s) and O(slow_share) are taken from the first living host.
options:
  step:
    description:
      - V(join) takes all other arguments, and contacts no node. V(start) leaves an agent on each node.
      - V(run) measures, and ends the agents. V(report) returns each host's result.
    type: str
    choices: [join, start, run, report]
    required: true
  backend:
    description:
      - V(native) calls RCCL itself, and V(torch) goes through torch.distributed. V(auto) chooses as
        M(gpuops.rocm.gpu_verify) does. Nodes are paired only with nodes of the same back end.
    type: str
    choices: [auto, native, torch]
    default: auto
    version_added: 0.2.0
  python:
    description: A Python 3.9 or newer on the node that has PyTorch 2.1 or newer.
    type: str
  image:
    description: An image whose C(python3) has PyTorch. It must be on the node already.
    type: str
  engine:
    description: The engine that runs O(image). By default, the one that holds the image.
  devices:
    description: The GPUs to use, as for M(gpuops.rocm.gpu_verify). By default, all. V(cpu) uses gloo.
    type: list
    elements: str
    default: []
  level:
    description: V(quick) does nothing. V(standard) and V(burn_in) run the same tests.
    type: str
    choices: [quick, standard, burn_in]
    default: standard
  timeout:
    description: Seconds for the whole run. What does not finish in time is unknown.
    type: float
    default: 1800
  load_seconds:
    description: After the all-reduce of all nodes, how many seconds to load the GPUs and the fabric, at most 300.
    type: float
    default: 0
    version_added: 0.2.0
  trial_timeout:
    description: Seconds after which one all-reduce, with its set-up, counts as hung.
    type: float
    default: 120
  patience:
    description: Seconds that the controller waits for a silent node. Agents wait longer for a silent controller.
    type: float
    default: 60
  address:
    description: This node's IP address. By default, that of C(NCCL_SOCKET_IFNAME), or else of the default route.
    type: str
  rendezvous_port:
    description: The TCP port on which the ranks of a job find each other.
    type: int
    default: 29500
  all_pairs:
    description: Try every pair of nodes, which takes as many rounds as there are nodes.
    type: bool
    default: false
  min_gb_s:
    description: The minimum bus bandwidth of an all-reduce across nodes, in GB/s.
    type: float
    default: 0
  slow_share:
    description: A pair is slow below this share of the faster pairs' rate. By default 0.7, and 0.2 on the CPU.
    type: float
  shared_paths:
    description: Folders that all nodes must share.
    type: list
    elements: str
    default: []
  rccl_tests:
    description: How to run rccl-tests across nodes.
    type: dict
    suboptions:
      run:
        description: V(auto) runs it on GPUs, if it is built with MPI. With V(always), a missing build is unknown.
        type: str
        choices: [auto, always, never]
        default: auto
      mpirun:
        description: Open MPI's mpirun, where the programs are. By default it is searched for.
        type: str
      binary:
        description: One of the programs, or their folder. By default they are searched for.
        type: str
      prefix:
        description: Where the role rccl_tests builds them.
        type: str
        default: /opt/gpuops/rccl-tests
      image:
        description: Names of an image that has them. By default, O(image).
        type: list
        elements: str
        default: []
      min_bytes:
        description: The smallest size.
        type: str
        default: "8"
      max_bytes:
        description: The largest size.
        type: str
        default: 8G
      factor:
        description: Each size is this many times the one before.
        type: int
        default: 2
      timeout:
        description: Seconds for each collective.
        type: int
        default: 300
      env:
        description: More variables for the ranks.
        type: dict
        default: {}
  facts:
    description: The node's facts, if M(gpuops.rocm.gpu_facts) has just read them.
    type: dict
  skip:
    description: Checks to leave out, by id or by a pattern such as V(cluster.*).
    type: list
    elements: str
    default: []
  session:
    description: Set by the action plugin.
    type: dict
  token:
    description: Set by the action plugin.
    type: str
"""

EXAMPLES = r"""
- name: Give the arguments
  gpuops.rocm.collective_bench:
    step: join
    image: docker.io/rocm/primus:v26.4
    all_pairs: true

- name: Start the agents
  gpuops.rocm.collective_bench:
    step: start

- name: Measure
  gpuops.rocm.collective_bench:
    step: run

- name: Judge
  gpuops.rocm.collective_bench:
    step: report
  register: fabric
  failed_when: fabric is failed or fabric.verdict not in ["pass", "warn"]
"""

RETURN = r"""
verdict:
  description: V(pass), V(warn), V(unknown) or V(fail).
  type: str
  returned: at the step V(report)
findings:
  description: The findings about this host.
  type: list
  elements: dict
  returned: at the step V(report)
reached:
  description: The best rates of this host, by the names that a finding's C(least) uses.
  type: dict
  returned: at the step V(report)
measurements:
  description: The figures.
  type: dict
  returned: at the step V(report)
  contains:
    pairs:
      description: C(peer), C(gb_s) (bus bandwidth, or null), C(trouble) and C(trials) for each pair that was tried.
      type: list
      elements: dict
    untried_peers:
      description: How many similar nodes are not among C(pairs).
      type: int
    rounds:
      description: How many rounds of pairs ran.
      type: int
    kind:
      description: The node's kind of devices. Only nodes of one kind are paired.
      type: str
    together:
      description: C(nodes) and C(gb_s) of the all-reduce of all good nodes; null for a node that was left out.
      type: dict
    rails:
      description: By port, pairs as above, with C(gbit_s).
      type: dict
    rccl_tests:
      description: By collective, C(gpus), and C(busbw_gb_s) at the largest C(size_bytes).
      type: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._base.errors import failing
from ..module_utils._measure.fabric.request import ARGUMENTS
from ..module_utils._measure.fabric.steps import run_step
from ..module_utils._node.facts.node import gather


def main() -> None:
    module = AnsibleModule(argument_spec=ARGUMENTS, supports_check_mode=True)
    with failing(module):
        module.exit_json(changed=False, **run_step(module.params, gather))


if __name__ == "__main__":
    main()

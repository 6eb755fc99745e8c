---
short_description: Prove that each node is fit for a job
description:
  - Runs the checks of C(rocm_level), writes the report on the controller, and fails the hosts that are not fit.
  - Afterwards C(validate_report) holds C(directory), C(verdict), C(unfit) and C(summary).
manual: validation.md
example: {rocm_level: standard, rocm_expect: {gpus: 8}}
variables:
  validate_strict:
    description: Whether a warning that is not waived also makes a node unfit.
    type: bool
    default: false
  validate_skip:
    description: Checks to leave out, by id or by a pattern such as C(pcie.*).
    type: list
    elements: str
    default: []
  validate_severity:
    description: Maps a check's id or pattern to C(warn) or C(fail), the status to give to the problems that it finds.
    type: dict
    default: {}
  validate_waivers:
    description: >-
      Temporary exceptions for known faults. Each has C(check), C(reason) and C(until) (the last day, in UTC), and may
      be narrowed by C(hosts) and C(subject).
    type: list
    elements: dict
    default: []
  validate_backend:
    description: >-
      What runs the kernels. C(native) needs only ROCm's libraries, and C(torch) also tests a PyTorch. C(auto) uses
      C(torch) if you name a Python or an image. Otherwise it uses C(native) if ROCm is installed, and any PyTorch on
      the node if not.
    type: str
    choices: [auto, native, torch]
    default: auto
    version_added: 0.2.0
  validate_python:
    description: A Python on the node that has PyTorch, to run the kernels under.
    type: str
  validate_image:
    description: >-
      The image to run the kernels in. With neither this nor O(validate_python), the first of C(rocm_images) that
      should hold PyTorch is used, unless O(validate_backend=native).
    type: str
  validate_devices:
    description: The GPUs to run the kernels on, by default all. C(cpu) runs them on the CPU, and the report says so.
    type: list
    elements: str
    default: []
  validate_seed:
    description: >-
      The seed of the random data in the sweep, the exact products and the memory patterns. Give an earlier run's seed
      to repeat its data. By default each run has a new one, which the report keeps for each node in
      C(measurements.kernels.seed).
    type: int
    range: [0, 4294967295]
    version_added: 0.2.0
  validate_connect_timeout:
    description: Extra seconds that each stage gets, beyond its own limit, to log in, start and answer.
    type: int
    default: 60
    range: [1, 2592000]
  validate_read_timeout:
    description: Seconds to wait for a node's files and tools.
    type: int
    default: 20
    range: [1, 2592000]
  validate_kernel_timeout:
    description: Seconds to wait for the kernels, besides the burn-in.
    type: int
    default: 300
    range: [1, 2592000]
  validate_burn_in_seconds:
    description: How many seconds the level C(burn_in) loads the GPUs.
    type: int
    default: 600
    range: [1, 2592000]
  validate_burn_in_part_seconds:
    description: >-
      A burn-in longer than this many seconds runs detached, in parts of this length. All nodes then run it at once, it
      outlives the controller, and after a kill or a reboot it resumes from the last finished part.
    type: int
    default: 900
    range: [1, 604800]
    version_added: 0.2.0
  validate_run_dir:
    description: Where a node keeps a detached burn-in, and the results of the playbook C(accept).
    type: str
    default: ~/gpuops-runs
    pattern: '[~/].*'
    hint: Give a full path on the node, or one that starts with ~.
    version_added: 0.2.0
  validate_baseline:
    description: A file of each node's own earlier figures to compare with. A relative path starts at the inventory.
    type: str
  validate_save_baseline:
    description: Whether to save the fit nodes' figures in O(validate_baseline), instead of comparing with it.
    type: bool
    default: false
  validate_history_dir:
    description: >-
      The folder of the ledger, on the controller. By default C(gpuops-rocm) in C($XDG_STATE_HOME), or in
      C(~/.local/state).
    type: str
  validate_history_days:
    description: For how many days a hardware fault counts in C(host.history).
    type: int
    default: 7
    range: [1, 400]
    version_added: 0.2.0
  validate_history_boots:
    description: >-
      A node fails C(host.history) if it had a hardware fault in this many boots within O(validate_history_days).
    type: int
    default: 2
    range: [1, 50]
    version_added: 0.2.0
  validate_commands:
    description: >-
      Your own checks. Each has an C(id) that starts with C(site.), a shell C(command) that exits 0 on a healthy node, a
      C(fix) in words, and a C(timeout) in seconds, by default 20.
    type: list
    elements: dict
    default: []
    version_added: 0.2.0
  validate_busy:
    description: >-
      How to treat a node whose GPUs are in use. C(unfit) suits a check before a job. C(quick) suits a run from cron:
      the node gets only the C(quick) checks, and is fit if it passes them.
    type: str
    choices: [unfit, quick]
    default: unfit
    version_added: 0.2.0
  validate_mended:
    description: >-
      The hosts that a person has repaired, as with a new cable. Give it with -e. It closes their tickets and stops past
      events from counting, but each fault must still pass its test. A ticket that asks for a new GPU closes only when
      the GPU is replaced.
    type: raw
    documented_type: list
    version_added: 0.2.0
  validate_notify:
    description: >-
      A shell command to run on the controller when a node's verdict has changed. It gets the changes as JSON on its
      standard input.
    type: str
    version_added: 0.2.0

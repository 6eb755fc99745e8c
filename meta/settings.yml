---
# The variables that belong to no one role. docs/writing-a-role.md explains the keys.
shared:
  rocm_hosts:
    description: The pattern that the playbooks target; give it with -e. By default gpu_nodes, else all.
    type: str
  rocm_users:
    description: Who may use the GPUs. By default the connecting user.
    type: list
    elements: str
  rocm_container_engine:
    description: The container engine. By default Docker or Podman, whichever is installed, else Docker.
    type: str
    choices: [docker, podman, apptainer, enroot]
  rocm_images:
    description: Images to pin and pull. With Apptainer or Enroot, also the paths of your own image files on the nodes.
    type: list
    elements: str
    default: []
  rocm_image_dir:
    description: >-
      Where the nodes keep Apptainer's and Enroot's image files. If nodes share it, each image is converted once.
    type: str
    default: ~/.local/share/gpuops/images
  rocm_expect:
    description: The hardware and versions that a node should have.
    type: dict
    default: {}
  rocm_level:
    description: C(quick) only reads; C(standard) also runs the kernels and rccl-tests; C(burn_in) runs them for long.
    type: str
    choices: [quick, standard, burn_in]
    default: standard
  rocm_root:
    description: Where the node's /sys, /proc, /dev and /etc are, such as /host in a pod, or an unpacked bundle.
    type: str
    default: /
    pattern: '/.*'
    hint: Give an absolute path on the node, such as /host.
  rocm_report_dir:
    description: Where the controller writes this run's report. By default C(reports/<UTC time>).
    type: str
  rocm_allow_reboot:
    description: Whether a role may reboot a node.
    type: bool
    default: false
playbooks:
  diagnose_paths:
    description: For C(diagnose), the bundles, saved outputs and folders of them to read.
    type: list
    elements: str
    default: []
  diagnose_text:
    description: For C(diagnose), pasted output to read.
    type: str
  support_bundle_dir:
    description: For C(support_bundle), where the controller puts the archives. By default C(bundles/<UTC time>).
    type: str
  support_bundle_mask:
    description: For C(support_bundle), whether to replace host names, addresses and serial numbers.
    type: bool
    default: false
  upgrade_batches:
    description: For C(upgrade) and C(reboot), the sizes of the batches, as numbers or percentages. The last repeats.
    type: raw
    documented_type: list
    default: [1, 10%]
  status_since:
    description: >-
      For C(status), from when to list the changes: an age such as C(12h) or C(7d), a date or time in UTC, or the folder
      of an earlier report.
    type: str
    default: 7d
  ledger_action:
    description: >-
      For C(ledger). C(accept) records a node's current GPUs, ports, speeds and last reboot as correct. C(clear) closes
      its faults, and resets its count of repair attempts.
    type: str
    choices: [accept, clear]
  ledger_reason:
    description: For C(ledger), the reason for the action. It is stored in the node's record.
    type: str
  repair_attempts:
    description: For C(repair), how many times to try to repair one node within C(validate_history_days).
    type: int
    default: 2
    range: [1, 50]
  repair_share:
    description: >-
      For C(repair), the largest share of the GPU nodes that may be under repair at a time. One node is always allowed.
    type: raw
    documented_type: str
    default: 10%
  repair_job_wait:
    description: >-
      For C(repair), how many seconds to wait for a node's jobs to end. After that, a later run continues the repair.
    type: int
    default: 3600
    range: [0, 604800]
  repair_power_command:
    description: >-
      For C(repair), the site's shell command that power-cycles the node C($1), run on the controller. It is used only
      with C(rocm_allow_reboot).
    type: str
  repair_slurm_drains:
    description: For C(repair), whether to take over nodes that Slurm has drained by itself, as for "Kill task failed".
    type: bool
    default: false
  accept_action:
    description: >-
      For C(accept). C(start) starts or resumes the tests, and ends with the sign-off. C(restart) deletes the nodes'
      results first. C(status) and C(stop) also apply to a detached burn-in.
    type: str
    choices: [start, restart, status, stop]
    default: start
  accept_profile:
    description: For C(accept). C(short) takes under an hour, and C(full) follows the guide, for up to a day.
    type: str
    choices: [short, full]
    default: short
  accept_install_tools:
    description: For C(accept), whether to install RVS and TransferBench from AMD's packages.
    type: bool
    default: false
  accept_burn_in_seconds:
    description: For C(accept), the seconds of burn-in. By default 600 in the short profile, and 3,600 in the full one.
    type: int
    range: [1, 2592000]
  accept_skip:
    description: For C(accept), the steps of AMD's tools to leave out, by id. They show as not run.
    type: list
    elements: str
    default: []
  accept_wait:
    description: For C(accept), for how many seconds to follow the nodes. By default, until they have ended.
    type: int
    range: [0, 2592000]
  accept_signed:
    description: >-
      For C(accept), the steps that a person has carried out or reviewed. Each has C(step) and C(by), and may have
      C(hosts) and a C(note). A failed step is signed only for hosts that are named in full.
    type: list
    elements: dict
    default: []
  accept_baseline:
    description: For C(accept), a file in which to store the accepted nodes' figures, for use as C(validate_baseline).
    type: str

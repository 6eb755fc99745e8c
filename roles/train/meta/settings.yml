---
short_description: Validate, then start, follow or stop a training job
description:
  - Runs Primus or a torchrun script on fit nodes, under a supervisor that outlives the controller.
  - Afterwards C(train_report) holds C(directory), C(run) and C(summary).
manual: training.md
needs: [fabric, validate, primus]
example: {train_model: llama3.1_8B, train_nodes: 2}
variables:
  train_action:
    description: >-
      C(start) starts the job unless it has been started, and follows it. C(restart) runs a job that has ended once
      more. C(list) shows every job that the nodes know.
    type: str
    choices: [start, restart, status, logs, stop, list]
    default: start
  train_name:
    description: The job's name. By default, its model and precision, or the name of its script or config.
    type: str
    pattern: '[A-Za-z0-9][A-Za-z0-9._-]{0,62}'
    hint: Use up to 63 letters, digits, _, . and -.
  train_model:
    description: >-
      The model to pretrain with Primus and torchtitan: C(llama3.1_8B), C(llama3.1_70B), C(llama3.1_405B),
      C(deepseek_v3_16b) or C(deepseek_v3_236b).
    type: str
  train_precision:
    description: The precision of O(train_model), C(BF16) or C(FP8).
    type: str
    default: BF16
  train_config:
    description: In place of a model, any config of Primus, within the checkout or by its full path on the nodes.
    type: str
  train_command:
    description: In place of a model, any command of Primus, such as C(preflight).
    type: raw
    documented_type: str
  train_script:
    description: >-
      In place of Primus, a script for torchrun. A full path is on the nodes. A relative one is a file beside the
      inventory or in the current folder, which is sent to them.
    type: str
  train_project:
    description: >-
      A folder on the controller, of up to 32 MiB, which is sent to the nodes and is the job's working folder.
      O(train_script) is then a path within it.
    type: str
    version_added: 0.2.0
  train_args:
    description: More arguments for Primus or the script, as a list or a command line.
    type: raw
    documented_type: list
  train_python:
    description: >-
      The nodes' Python for O(train_script). Without this or O(train_image), the job uses the Python or image that
      validation uses.
    type: str
  train_image:
    description: The image for O(train_script).
    type: str
  train_launcher:
    description: C(ssh) runs on one node or several. C(kubernetes) writes a manifest, and starts nothing.
    type: str
    choices: [single, ssh, slurm, kubernetes]
    default: ssh
  train_nodes:
    description: How many nodes the job needs. By default it takes the largest set of similar nodes that are fit.
    type: int
    range: [1, 100000]
  train_gpus:
    description: Ranks on each node. By default, one for each GPU or partition.
    type: int
    range: [1, 1024]
  train_env:
    description: Variables for the job. They win over the fabric's file, and show in commands and reports.
    type: dict
    default: {}
  train_secrets:
    description: >-
      Secret variables for the job. C(HF_TOKEN) and C(WANDB_API_KEY) are also taken from the controller's environment.
    type: dict
    default: {}
  train_mounts:
    description: Folders for a container, as C(/data), C(/data:ro) or C(/mnt/a:/data), besides C(fabric_shared_paths).
    type: list
    elements: str
    default: []
  train_data_dir:
    description: Where Primus keeps tokenizers and data. Several nodes must share it. By default, the checkout's C(data).
    type: str
  train_dir:
    description: Where each node keeps its jobs' logs and states. With no SSH, the controller must share it.
    type: str
    default: ~/gpuops-jobs
  train_wait:
    description: >-
      The most seconds to follow the job. The job keeps running after that. By default 900, or 30 days if the playbook
      must stay to restart it.
    type: int
    range: [0, 2592000]
  train_patience:
    description: >-
      Seconds for which a node may be silent, or late to start, before the others stop. With no SSH, also the longest
      wait for Slurm to give nodes for the gate.
    type: int
    default: 300
    range: [5, 86400]
  train_stall_seconds:
    description: >-
      Stop a job that prints nothing for this many seconds. Before its first step, at least 30 minutes are allowed. By
      default a silence of 30 minutes is only reported. C(0) turns that off.
    type: int
    range: [0, 2592000]
    version_added: 0.2.0
  train_restarts:
    description: How many times to restart the job after a machine's fault or a hang. A spare replaces the bad node.
    type: int
    default: 0
    range: [0, 30]
    version_added: 0.2.0
  train_log_lines:
    description: How many of each node's last lines the action C(logs) prints.
    type: int
    default: 40
    range: [0, 100000]
  train_price_per_gpu_hour:
    description: The price of one GPU-hour, in any currency. The summary then gives the job's cost.
    type: float
    range: [0, 1000000000]
  train_slurm_args:
    description: More options for srun, such as C(--partition=gpu --account=team --time=8:00:00).
    type: raw
    documented_type: list
  train_kubernetes_resources:
    description: Each pod's limits besides C(amd.com/gpu), such as its RDMA devices.
    type: dict
    default: {}

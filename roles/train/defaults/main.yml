---
# Generated from meta/settings.yml by `make docs`.

# `start` starts the job unless it has been started, and follows it. `restart` runs a job that has ended once more.
# `list` shows every job that the nodes know. One of `start`, `restart`, `status`, `logs`, `stop`, `list`.
train_action: start

# The job's name. By default, its model and precision, or the name of its script or config.
# train_name:

# The model to pretrain with Primus and torchtitan: `llama3.1_8B`, `llama3.1_70B`, `llama3.1_405B`, `deepseek_v3_16b`
# or `deepseek_v3_236b`.
# train_model:

# The precision of `train_model`, `BF16` or `FP8`.
train_precision: BF16

# In place of a model, any config of Primus, within the checkout or by its full path on the nodes.
# train_config:

# In place of a model, any command of Primus, such as `preflight`.
# train_command:

# In place of Primus, a script for torchrun. A full path is on the nodes. A relative one is a file beside the
# inventory or in the current folder, which is sent to them.
# train_script:

# A folder on the controller, of up to 32 MiB, which is sent to the nodes and is the job's working folder.
# `train_script` is then a path within it.
# train_project:

# More arguments for Primus or the script, as a list or a command line.
# train_args:

# The nodes' Python for `train_script`. Without this or `train_image`, the job uses the Python or image that
# validation uses.
# train_python:

# The image for `train_script`.
# train_image:

# `ssh` runs on one node or several. `kubernetes` writes a manifest, and starts nothing. One of `single`, `ssh`,
# `slurm`, `kubernetes`.
train_launcher: ssh

# How many nodes the job needs. By default it takes the largest set of similar nodes that are fit. From 1 to 100000.
# train_nodes:

# Ranks on each node. By default, one for each GPU or partition. From 1 to 1024.
# train_gpus:

# Variables for the job. They win over the fabric's file, and show in commands and reports.
train_env: {}

# Secret variables for the job. `HF_TOKEN` and `WANDB_API_KEY` are also taken from the controller's environment.
train_secrets: {}

# Folders for a container, as `/data`, `/data:ro` or `/mnt/a:/data`, besides `fabric_shared_paths`.
train_mounts: []

# Where Primus keeps tokenizers and data. Several nodes must share it. By default, the checkout's `data`.
# train_data_dir:

# Where each node keeps its jobs' logs and states. With no SSH, the controller must share it.
train_dir: ~/gpuops-jobs

# The most seconds to follow the job. The job keeps running after that. By default 900, or 30 days if the playbook
# must stay to restart it. From 0 to 2592000.
# train_wait:

# Seconds for which a node may be silent, or late to start, before the others stop. With no SSH, also the longest wait
# for Slurm to give nodes for the gate. From 5 to 86400.
train_patience: 300

# Stop a job that prints nothing for this many seconds. Before its first step, at least 30 minutes are allowed. By
# default a silence of 30 minutes is only reported. `0` turns that off. From 0 to 2592000.
# train_stall_seconds:

# How many times to restart the job after a machine's fault or a hang. A spare replaces the bad node. From 0 to 30.
train_restarts: 0

# How many of each node's last lines the action `logs` prints. From 0 to 100000.
train_log_lines: 40

# The price of one GPU-hour, in any currency. The summary then gives the job's cost. From 0 to 1000000000.
# train_price_per_gpu_hour:

# More options for srun, such as `--partition=gpu --account=team --time=8:00:00`.
# train_slurm_args:

# Each pod's limits besides `amd.com/gpu`, such as its RDMA devices.
train_kubernetes_resources: {}

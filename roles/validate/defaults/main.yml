---
# Generated from meta/settings.yml by `make docs`.

# Whether a warning that is not waived also makes a node unfit.
validate_strict: false

# Checks to leave out, by id or by a pattern such as `pcie.*`.
validate_skip: []

# Maps a check's id or pattern to `warn` or `fail`, the status to give to the problems that it finds.
validate_severity: {}

# Temporary exceptions for known faults. Each has `check`, `reason` and `until` (the last day, in UTC), and may be
# narrowed by `hosts` and `subject`.
validate_waivers: []

# What runs the kernels. `native` needs only ROCm's libraries, and `torch` also tests a PyTorch. `auto` uses `torch`
# if you name a Python or an image. Otherwise it uses `native` if ROCm is installed, and any PyTorch on the node if
# not. One of `auto`, `native`, `torch`.
validate_backend: auto

# A Python on the node that has PyTorch, to run the kernels under.
# validate_python:

# The image to run the kernels in. With neither this nor `validate_python`, the first of `rocm_images` that should
# hold PyTorch is used, unless `validate_backend=native`.
# validate_image:

# The GPUs to run the kernels on, by default all. `cpu` runs them on the CPU, and the report says so.
validate_devices: []

# The seed of the random data in the sweep, the exact products and the memory patterns. Give an earlier run's seed to
# repeat its data. By default each run has a new one, which the report keeps for each node in
# `measurements.kernels.seed`. From 0 to 4294967295.
# validate_seed:

# Extra seconds that each stage gets, beyond its own limit, to log in, start and answer. From 1 to 2592000.
validate_connect_timeout: 60

# Seconds to wait for a node's files and tools. From 1 to 2592000.
validate_read_timeout: 20

# Seconds to wait for the kernels, besides the burn-in. From 1 to 2592000.
validate_kernel_timeout: 300

# How many seconds the level `burn_in` loads the GPUs. From 1 to 2592000.
validate_burn_in_seconds: 600

# A burn-in longer than this many seconds runs detached, in parts of this length. All nodes then run it at once, it
# outlives the controller, and after a kill or a reboot it resumes from the last finished part. From 1 to 604800.
validate_burn_in_part_seconds: 900

# Where a node keeps a detached burn-in, and the results of the playbook `accept`.
validate_run_dir: ~/gpuops-runs

# A file of each node's own earlier figures to compare with. A relative path starts at the inventory.
# validate_baseline:

# Whether to save the fit nodes' figures in `validate_baseline`, instead of comparing with it.
validate_save_baseline: false

# The folder of the ledger, on the controller. By default `gpuops-rocm` in `$XDG_STATE_HOME`, or in `~/.local/state`.
# validate_history_dir:

# For how many days a hardware fault counts in `host.history`. From 1 to 400.
validate_history_days: 7

# A node fails `host.history` if it had a hardware fault in this many boots within `validate_history_days`. From 1 to
# 50.
validate_history_boots: 2

# Your own checks. Each has an `id` that starts with `site.`, a shell `command` that exits 0 on a healthy node, a
# `fix` in words, and a `timeout` in seconds, by default 20.
validate_commands: []

# How to treat a node whose GPUs are in use. `unfit` suits a check before a job. `quick` suits a run from cron: the
# node gets only the `quick` checks, and is fit if it passes them. One of `unfit`, `quick`.
validate_busy: unfit

# The hosts that a person has repaired, as with a new cable. Give it with -e. It closes their tickets and stops past
# events from counting, but each fault must still pass its test. A ticket that asks for a new GPU closes only when the
# GPU is replaced.
# validate_mended:

# A shell command to run on the controller when a node's verdict has changed. It gets the changes as JSON on its
# standard input.
# validate_notify:

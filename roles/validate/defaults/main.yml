---
# Generated from meta/settings.yml by `make docs`.

# Make a warning unfit too, unless it is waived.
validate_strict: false

# Checks to leave out, by id or by a pattern such as `pcie.*`.
validate_skip: []

# Maps a check's id or pattern to `warn` or `fail`, the status of its complaints.
validate_severity: {}

# Findings to accept for a time. Each has `check`, `reason` and `until` (the last day, in UTC), and may be narrowed by
# `hosts` and `subject`.
validate_waivers: []

# What runs the kernels. `native` needs only ROCm's libraries, and `torch` also proves a PyTorch. `auto` is `torch`
# where a Python or an image is named, else `native` where ROCm is there, else any PyTorch on the node. One of `auto`,
# `native`, `torch`.
validate_backend: auto

# A Python on the node that has PyTorch, to run the kernels under.
# validate_python:

# The image to run the kernels in. With neither this nor `validate_python`, the first of `rocm_images` that should
# hold PyTorch is used, unless `validate_backend=native`.
# validate_image:

# The GPUs to run the kernels on, by default all. `cpu` runs them on the CPU, and the report says so.
validate_devices: []

# Repeats the operands of an earlier run's sweep, exact products and memory patterns. By default each run has a new
# seed, which the report keeps for each node in `measurements.kernels.seed`. From 0 to 4294967295.
# validate_seed:

# Seconds that each stage may take beyond its own limit, to log in, start and answer. From 1 to 2592000.
validate_connect_timeout: 60

# Seconds to wait for a node's files and tools. From 1 to 2592000.
validate_read_timeout: 20

# Seconds to wait for the kernels, besides the burn-in. From 1 to 2592000.
validate_kernel_timeout: 300

# How long the level `burn_in` loads the GPUs. From 1 to 2592000.
validate_burn_in_seconds: 600

# A longer burn-in is detached: all nodes work at once, it outlives the controller, and after a kill or a reboot it
# goes on from the last finished part of this length. From 1 to 604800.
validate_burn_in_part_seconds: 900

# Where a node keeps a detached burn-in, and the results of the playbook `accept`.
validate_run_dir: ~/gpuops-runs

# A file of each node's own earlier figures to compare with. A relative path starts at the inventory.
# validate_baseline:

# Store the figures of the fit nodes in `validate_baseline`, and do not compare with it.
validate_save_baseline: false

# The folder of the ledger, on the controller. By default `gpuops-rocm` in `$XDG_STATE_HOME`, or in `~/.local/state`.
# validate_history_dir:

# For how many days a hardware fault counts in `host.history`. From 1 to 400.
validate_history_days: 7

# In how many boots of those days a node must have had a hardware fault to fail `host.history`. From 1 to 50.
validate_history_boots: 2

# The site's own checks. Each has an `id` that starts with `site.`, a shell `command` that exits 0 on a sound node, a
# `fix` in words, and a `timeout` in seconds, by default 20.
validate_commands: []

# What becomes of a node whose GPUs are in use. Before a job it is `unfit`. For a run from cron, `quick` only reads
# it, and leaves it fit if nothing else is wrong. One of `unfit`, `quick`.
validate_busy: unfit

# The hosts on which a person has done the fix, such as a new cable. Give it with -e. It lifts their tickets and ends
# the events so far, and each fault must still pass its test. A ticket for a new GPU ends with that GPU.
# validate_mended:

# A shell command for the controller. It runs only when a node's verdict has changed, with the changes as JSON on its
# input.
# validate_notify:

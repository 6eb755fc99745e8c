---
# Generated from meta/settings.yml by `make docs`.

# Your own reason for a reboot. Without one, a node reboots only if another role needs it to.
# reboot_reason:

# How many seconds a node may take to come back and finish booting. From 1 to 604800.
reboot_timeout: 1800

# How many seconds to wait for running jobs to end. After that, the node is left as it is. From 0 to 604800.
reboot_job_wait: 0

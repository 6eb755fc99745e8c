---
reboot_timeout: 1800
reboot_job_wait: 0

---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Give the host the settings that its GPUs need
    description:
      - Sets what the checks C(host.tuning) and C(kernel.cmdline) require, now and at each boot. It can undo all
        of it.
    options:
      host_tuning_state:
        description: 'C(absent) removes the role''s files, and restores the values from before its first run. One
          of C(present), C(absent). Default: C(present).'
        type: str
      host_tuning_profile:
        description: 'The kind of host. C(auto) detects it from the GPUs. C(none) sets only what the other variables
          ask for. One of C(auto), C(instinct), C(mi300a), C(virtual_machine), C(radeon), C(none). Default: C(auto).'
        type: str
      host_tuning_skip:
        description: Parts of the profile that the role must leave unchanged. One of C(kernel_parameters), C(numa_balancing),
          C(huge_pages), C(idle_states), C(roce).
        type: list
        elements: str
      host_tuning_kernel_parameters:
        description: 'More kernel parameters, as a list or one line. They come last, after the node''s own and the
          profile''s. Type: list.'
        type: raw
      host_tuning_sysctls:
        description: 'More sysctls, by name. They override the profile''s. Type: dictionary.'
        type: raw
      host_tuning_huge_pages:
        description: The mode of transparent huge pages. By default C(always) on the MI300A, and unchanged elsewhere.
          One of C(always), C(madvise), C(never).
        type: str
      host_tuning_cpu_governor:
        description: The CPUs' frequency governor, such as C(performance). By default it is unchanged.
        type: str
      host_tuning_disable_acs:
        description: 'Whether to turn off ACS, so that PCIe switches pass peer-to-peer traffic directly. By default
          the last run''s choice, or C(false) on the first run. Type: boolean.'
        type: raw
      rocm_hosts:
        description: The pattern that the playbooks target; give it with -e. By default gpu_nodes, else all.
        type: str
      rocm_users:
        description: Who may use the GPUs. By default the connecting user.
        type: list
        elements: str
      rocm_container_engine:
        description: The container engine. By default Docker or Podman, whichever is installed, else Docker. One
          of C(docker), C(podman), C(apptainer), C(enroot).
        type: str
      rocm_images:
        description: Images to pin and pull. With Apptainer or Enroot, also the paths of your own image files on
          the nodes.
        type: list
        elements: str
      rocm_image_dir:
        description: 'Where the nodes keep Apptainer''s and Enroot''s image files. If nodes share it, each image
          is converted once. Default: C(~/.local/share/gpuops/images).'
        type: str
      rocm_expect:
        description: 'The hardware and versions that a node should have. Type: dictionary.'
        type: raw
      rocm_level:
        description: 'C(quick) only reads; C(standard) also runs the kernels and rccl-tests; C(burn_in) runs them
          for long. One of C(quick), C(standard), C(burn_in). Default: C(standard).'
        type: str
      rocm_root:
        description: 'Where the node''s /sys, /proc, /dev and /etc are, such as /host in a pod, or an unpacked bundle.
          Default: C(/).'
        type: str
      rocm_report_dir:
        description: Where the controller writes this run's report. By default C(reports/<UTC time>).
        type: str
      rocm_allow_reboot:
        description: 'Whether a role may reboot a node. Type: boolean. Default: C(false).'
        type: raw
      reboot_reason:
        description: Your own reason for a reboot. Without one, a node reboots only if another role needs it to.
        type: str
      reboot_timeout:
        description: 'How many seconds a node may take to come back and finish booting. From 1 to 604800. Type:
          integer. Default: C(1800).'
        type: raw
      reboot_job_wait:
        description: 'How many seconds to wait for running jobs to end. After that, the node is left as it is. From
          0 to 604800. Type: integer. Default: C(0).'
        type: raw

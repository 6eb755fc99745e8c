---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Reboot the nodes that need it, or say which do
    description:
      - Reboots at most once a run, only with C(rocm_allow_reboot), and never while a GPU job runs.
    options:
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

---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Keep compute off the GPUs that drive a desktop
    description:
      - Sets C(ROCR_VISIBLE_DEVICES) for every login. Without C(gpu_isolation_gpus) it does nothing.
    options:
      gpu_isolation_state:
        description: 'C(absent) removes the role''s line from C(/etc/environment). One of C(present), C(absent).
          Default: C(present).'
        type: str
        version_added: 0.2.0
      gpu_isolation_gpus:
        description: The GPUs to use for compute, by bus address. C(auto) selects the GPUs with no screen attached,
          and C(all) ends the isolation.
        type: list
        elements: str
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

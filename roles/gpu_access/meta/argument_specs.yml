---
# Generated from meta/settings.yml by `make docs`.
# Each type is raw because the role's first task checks the values, as people type them, and shows no secret.
argument_specs:
  main:
    short_description: Let users open the GPUs
    description:
      - Lets C(rocm_users) open the GPUs' device files, in the same run.
    options:
      gpu_access_state:
        description: 'C(absent) takes back the memberships that it has recorded, and its udev rule. One of C(present),
          C(absent). Type: str.'
        type: raw
        default: present
        version_added: 0.2.0
      gpu_access_groups:
        description: 'Groups that the users join besides those that own the device files. Type: list.'
        type: raw
        default:
          - render
          - video
      gpu_access_revoke:
        description: 'Users who lose the GPUs at once, also in open logins. A process that has a GPU open keeps
          it. Type: list.'
        type: raw
        default: []
        version_added: 0.2.0
      rocm_hosts:
        description: 'The pattern that the playbooks target; give it with -e. By default gpu_nodes, else all. Type:
          str.'
        type: raw
      rocm_users:
        description: 'Who may use the GPUs. By default the connecting user. Type: list.'
        type: raw
      rocm_container_engine:
        description: 'The container engine. By default the one installed, else docker. One of C(docker), C(podman).
          Type: str.'
        type: raw
      rocm_images:
        description: 'Images to pin and pull. Type: list.'
        type: raw
        default: []
      rocm_expect:
        description: 'What a node should have. Type: dict.'
        type: raw
        default: {}
      rocm_level:
        description: 'C(quick) only reads; C(standard) also runs the kernels and rccl-tests; C(burn_in) runs them
          for long. One of C(quick), C(standard), C(burn_in). Type: str.'
        type: raw
        default: standard
      rocm_root:
        description: 'Where the node''s /sys, /proc, /dev and /etc are, such as /host in a pod, or an unpacked bundle.
          Type: str.'
        type: raw
        default: /
      rocm_report_dir:
        description: 'Where the controller writes this run''s report. By default C(reports/<UTC time>). Type: str.'
        type: raw
      rocm_allow_reboot:
        description: 'Whether a role may reboot a node. Type: bool.'
        type: raw
        default: false

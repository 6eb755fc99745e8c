---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Bring up the driver on Azure's machines with AMD GPUs
    description:
      - Detects the VM series, and installs the driver unless the image or Azure's extension provides it.
      - Outside Azure it does nothing.
    options:
      azure_gpu_metadata_url:
        description: The URL of the compute document in Azure's instance metadata service. By default the service
          is not queried.
        type: str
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
      amdgpu_driver_version:
        description: A release of AMD's driver, in quotes, such as C(30.30.4). Two numbers accept any release of
          that series.
        type: str
      amdgpu_driver_source:
        description: 'Whose driver to use. C(auto) keeps a working driver, and otherwise chooses one that suits
          the GPU. One of C(auto), C(amd), C(distribution). Default: C(auto).'
        type: str
      amdgpu_driver_late_load:
        description: 'Whether a systemd unit loads the driver after the system has booted. By default, only on machines
          that need it. Type: boolean.'
        type: raw
      amdgpu_driver_parameters:
        description: 'Parameters of the amdgpu module. Type: dictionary.'
        type: raw
      amdgpu_driver_hold:
        description: 'Whether to exclude a driver that this role pinned or installed from package upgrades. Type:
          boolean. Default: C(true).'
        type: raw
      amdgpu_driver_hold_kernel:
        description: 'Whether to exclude the kernel from package upgrades too. This stops its security updates.
          Type: boolean. Default: C(false).'
        type: raw
      amdgpu_driver_mirror:
        description: The URL of a mirror of AMD's package site. It must have the same paths.
        type: str
      amdgpu_driver_key_fingerprint:
        description: The fingerprint of the signing key, for a mirror that signs with its own. By default, AMD's.
        type: str
      amdgpu_driver_proxy:
        description: An HTTP proxy for the role's downloads. It may hold a login, and is not written to the node.
        type: str
      amdgpu_driver_allow_unsupported:
        description: 'Whether to install even a combination that the compatibility table lists as unsupported. Type:
          boolean. Default: C(false).'
        type: raw

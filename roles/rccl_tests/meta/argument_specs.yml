---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Find or build rccl-tests, run it and judge it
    description:
      - Runs an all-reduce over the node's GPUs, and fails if it is incomplete, wrong, or too slow for the GPU model.
    options:
      rccl_tests_binary:
        description: The path of C(all_reduce_perf) or its folder. By default it is searched for.
        type: str
      rccl_tests_image:
        description: An image that holds rccl-tests. It is searched before the host. List it in C(rocm_images) too.
        type: str
      rccl_tests_build:
        description: 'When to build rccl-tests. C(auto) builds it if no binary or image is given or found, and the
          host has ROCm''s compiler. C(always) fails if it cannot build. One of C(auto), C(always), C(never). Default:
          C(auto).'
        type: str
      rccl_tests_mpi:
        description: 'Whether to also build the programs that run across nodes. C(auto) does so if the host has
          Open MPI and its headers. C(always) installs the distribution''s Open MPI if the host has none. One of
          C(auto), C(always), C(never). Default: C(auto).'
        type: str
      rccl_tests_repository:
        description: 'The git URL to build from. Default: C(https://github.com/ROCm/rccl-tests.git).'
        type: str
      rccl_tests_ref:
        description: 'The commit or tag to build. Default: C(40b1b17901370a7880d4a56854b5361c89f8d324).'
        type: str
      rccl_tests_prefix:
        description: 'Where to install the build. The programs go into the folder C(bin) there. Default: C(/opt/gpuops/rccl-tests).'
        type: str
      rccl_tests_rocm_path:
        description: 'The folder of the ROCm to build against. Default: C(/opt/rocm).'
        type: str
      rccl_tests_make_variables:
        description: 'More variables for C(make), such as C(MPI) and C(MPI_HOME). Type: dictionary.'
        type: raw
      rccl_tests_build_timeout:
        description: 'The seconds that fetching and building may take. From 1 to 604800. Type: integer. Default:
          C(1800).'
        type: raw
      rccl_tests_collective:
        description: 'The collective operation to run. Only C(all_reduce) has a minimum bandwidth. One of C(all_reduce),
          C(all_gather), C(reduce_scatter), C(alltoall). Default: C(all_reduce).'
        type: str
      rccl_tests_min_bytes:
        description: 'The smallest message size. Default: C(''8'').'
        type: str
      rccl_tests_max_bytes:
        description: 'The largest message size. Bandwidth is judged at 8 GiB. Default: C(8G).'
        type: str
      rccl_tests_factor:
        description: 'Each message size is this many times the one before. Type: integer. Default: C(2).'
        type: raw
      rccl_tests_gpus:
        description: 'How many GPUs to use. By default, all that are visible. Type: integer.'
        type: raw
      rccl_tests_timeout:
        description: 'The seconds that a run may take. A failed or slow run is repeated once. Type: integer. Default:
          C(300).'
        type: raw
      rccl_tests_env:
        description: 'Environment variables for rccl-tests, such as C(NCCL_DEBUG). Type: dictionary.'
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
      container_images_lock:
        description: 'The lock file on the controller. A relative path starts at the inventory''s folder. Commit
          it. Default: C(.rocm-images.lock.json).'
        type: str
      container_images_update:
        description: The images whose tags to resolve anew, or C(all). This is also the only way to lock C(latest).
        type: list
        elements: str
      container_images_mirrors:
        description: 'For a registry, one or more C(HOST[:PORT][/PATH]) to try before it. Type: dictionary.'
        type: raw
      container_images_logins:
        description: 'Logins for registries and mirrors. No node keeps them. Without one, the node''s own login
          is used. Keys: C(registry), C(username), C(password). Type: list.'
        type: raw
      container_images_insecure_registries:
        description: Hosts that may use plain HTTP or an unverified certificate. Loopback always may.
        type: list
        elements: str
      container_images_podman_users:
        description: Users besides the connecting one whose own Podman stores get the images. Ignored with Docker.
        type: list
        elements: str
      container_images_parallel:
        description: 'The most nodes that pull at one time. Ansible''s C(forks) is a cap too. From 1 to 1000. Type:
          integer. Default: C(8).'
        type: raw
      container_images_retries:
        description: 'How many times to retry a failed pull or look-up. From 0 to 1000. Type: integer. Default:
          C(3).'
        type: raw
      container_images_timeout:
        description: 'The seconds that one image may take on one node, retries included. From 1 to 604800. Type:
          integer. Default: C(3600).'
        type: raw
      container_images_keep_free:
        description: 'The space that must be left in the engine''s store after the pull. Default: C(10GiB).'
        type: str
      container_images_unpack_factor:
        description: 'The space that an image is assumed to need, as a multiple of its download. From 0 to 1000.
          Type: number. Default: C(3.0).'
        type: raw

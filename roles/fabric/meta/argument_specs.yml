---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Give nodes one fabric environment, and find the bad node or link
    description:
      - Writes C(/etc/gpuops/fabric.env) and prepares shared folders.
      - With C(fabric_qos), sets up lossless RoCE on the adapters.
      - Its other variables configure the checks across nodes, which the role C(validate) runs.
    options:
      fabric_state:
        description: 'C(absent) removes C(/etc/gpuops/fabric.env), and undoes C(fabric_qos). Shared folders stay.
          One of C(present), C(absent). Default: C(present).'
        type: str
        version_added: 0.2.0
      fabric_env:
        description: 'Environment variables for C(/etc/gpuops/fabric.env). They override those that the role derives,
          and an empty value removes one. Type: dictionary.'
        type: raw
      fabric_qos:
        description: 'The traffic classes that your switches use for lossless RoCE, to set on the adapters: C(dscp),
          C(priority), C(cnp_dscp) and C(cnp_priority), and optionally C(share) and C(congestion_control). Without
          it, no adapter is changed. Type: dictionary.'
        type: raw
        version_added: 0.2.0
      fabric_shared_paths:
        description: Folders that all nodes must share. A missing one is created; nothing is mounted.
        type: list
        elements: str
      fabric_shared_owner:
        description: Who owns a new shared folder. By default, the connecting user.
        type: str
      fabric_checks:
        description: 'Whether the node takes part in the checks across nodes. Turn it off if your machines never
          run a job together. Type: boolean. Default: C(true).'
        type: raw
      fabric_all_pairs:
        description: 'Whether to test every pair of nodes. This takes as many rounds as there are nodes. Type: boolean.
          Default: C(false).'
        type: raw
      fabric_min_gb_s:
        description: 'The minimum bus bandwidth of an all-reduce across nodes, in GB/s. Set it if you have only
          two nodes, since there is then no other pair to compare with. Type: number. Default: C(0).'
        type: raw
      fabric_slow_share:
        description: 'A pair of nodes is slow if it reaches less than this fraction of the faster pairs'' rate.
          By default 0.7, and 0.2 on the CPU. Type: number.'
        type: raw
      fabric_address:
        description: The node's IP address. By default, that of C(NCCL_SOCKET_IFNAME), or else of the default route.
        type: str
      fabric_rendezvous_port:
        description: 'The TCP port on which the ranks of a job find each other. Type: integer. Default: C(29500).'
        type: raw
      fabric_rccl_tests:
        description: 'Whether to run rccl-tests across nodes. C(auto) does so where it is built with MPI. With C(always),
          a missing build gives the result C(unknown). Its path, sizes and time limit come from the C(rccl_tests_*)
          variables. One of C(auto), C(always), C(never). Default: C(auto).'
        type: str
      fabric_mpirun:
        description: The path of Open MPI's mpirun, on the host or in the image that has rccl-tests. By default
          it is searched for.
        type: str
      fabric_timeout:
        description: 'The time limit in seconds for all checks across nodes together. Type: integer. Default: C(1800).'
        type: raw
      fabric_trial_timeout:
        description: 'Seconds after which one all-reduce, with its set-up, counts as hung. Type: integer. Default:
          C(120).'
        type: raw
      fabric_patience:
        description: 'Seconds that the controller waits for a silent node. Type: integer. Default: C(60).'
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

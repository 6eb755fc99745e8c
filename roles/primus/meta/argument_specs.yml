---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Set Primus up at a pinned release, and check it
    description:
      - Checks Primus out, provides its image or builds it on the host, and runs its GEMM benchmark and preflight.
      - Afterwards C(primus_result) holds C(verdict) and C(findings).
    options:
      primus_release:
        description: 'The release of both the checkout and the image. Default: C(v26.4).'
        type: str
      primus_ref:
        description: The tag, branch or commit to check out. By default the release's tag, such as C(v26.4.0).
        type: str
      primus_repository:
        description: 'Where to clone from. Default: C(https://github.com/AMD-AGI/Primus.git).'
        type: str
      primus_dir:
        description: 'The checkout, which jobs also write their output into. Nodes may share it. Default: C(~/Primus).'
        type: str
      primus_backend:
        description: 'C(pytorch) is for torchtitan and Megatron, and C(maxtext) for JAX. One of C(pytorch), C(maxtext).
          Default: C(pytorch).'
        type: str
      primus_image:
        description: An image in place of the release's. C(DOCKER_IMAGE), on the controller or a node, wins over
          it.
        type: str
      primus_install:
        description: 'C(bare_metal) builds the stack on the host with upstream''s script, which takes hours. One
          of C(container), C(bare_metal). Default: C(container).'
        type: str
      primus_env_dir:
        description: 'Where C(bare_metal) builds. It needs tens of GB. Default: C(~/primus-env).'
        type: str
      primus_packages:
        description: System packages to install first. By default git, and for C(bare_metal) a compiler, make and
          venv.
        type: list
        elements: str
      primus_build_timeout:
        description: 'Seconds to wait for the C(bare_metal) build. The build continues after that, and a rerun waits
          again. From 1 to 604800. Type: integer. Default: C(28800).'
        type: raw
      primus_container:
        description: 'Whether to keep a container running for interactive work. By default yes, with Docker or Podman.
          Type: boolean.'
        type: raw
      primus_container_name:
        description: 'The name of the container that O(primus_container) keeps running. Default: C(training_env).'
        type: str
      primus_mounts:
        description: Folders to mount in the container, as C(/data) or C(/mnt/a:/data:ro). The checkout and C(fabric_shared_paths)
          are always mounted.
        type: list
        elements: str
      primus_allow_recreate:
        description: 'Whether the container may be replaced when its settings change. What runs or was installed
          in it is lost. Type: boolean. Default: C(false).'
        type: raw
      primus_checks:
        description: 'Whether to go through the post-install checklist, which loads the GPUs for some minutes. Type:
          boolean. Default: C(true).'
        type: raw
      primus_check_timeout:
        description: 'Seconds to wait for each of the benchmark and the preflight. From 1 to 604800. Type: integer.
          Default: C(900).'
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
      container_engine_data_root:
        description: Where the engine keeps images and containers. Default is the engine's own place.
        type: str
      container_engine_allow_restart:
        description: 'Whether Docker may be restarted or upgraded while containers run. Type: boolean. Default:
          C(false).'
        type: raw
      container_engine_selinux_devices:
        description: 'Whether to turn on the SELinux boolean C(container_use_devices), so that containers can use
          GPUs. Type: boolean. Default: C(false).'
        type: raw
      container_engine_allow_replace:
        description: 'Whether packages that conflict with the engine''s, such as C(docker.io), may be removed. Type:
          boolean. Default: C(false).'
        type: raw
      container_engine_docker_min_version:
        description: 'The oldest Docker to accept. Default: C(''24'').'
        type: str
      container_engine_podman_min_version:
        description: 'The oldest Podman to accept. Default: C(''3.4'').'
        type: str
      container_engine_docker_source:
        description: 'Whose Docker to install. C(auto) takes Docker''s own where it has packages for the system.
          One of C(auto), C(upstream), C(distribution). Default: C(auto).'
        type: str
      container_engine_docker_repository:
        description: 'Docker''s package repository, or a mirror with the same folders. Default: C(https://download.docker.com/linux).'
        type: str
      container_engine_docker_key_fingerprint:
        description: The fingerprint of the signing key of Docker's repository or its mirror. Default is Docker's.
        type: str
      container_engine_docker_settings:
        description: 'Settings to merge into C(/etc/docker/daemon.json). They show in diffs, so give no secret.
          Type: dictionary.'
        type: raw
      container_engine_docker_users:
        description: Who joins the group C(docker), which is equivalent to root. Default is the connecting user.
        type: list
        elements: str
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
      fabric_state:
        description: 'C(absent) removes C(/etc/gpuops/fabric.env), and undoes C(fabric_qos). Shared folders stay.
          One of C(present), C(absent). Default: C(present).'
        type: str
      fabric_env:
        description: 'Environment variables for C(/etc/gpuops/fabric.env). They override those that the role derives,
          and an empty value removes one. Type: dictionary.'
        type: raw
      fabric_qos:
        description: 'The traffic classes that your switches use for lossless RoCE, to set on the adapters: C(dscp),
          C(priority), C(cnp_dscp) and C(cnp_priority), and optionally C(share) and C(congestion_control). Without
          it, no adapter is changed. Type: dictionary.'
        type: raw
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

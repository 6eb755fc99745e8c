---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Fit GPU nodes into an existing Slurm
    description:
      - Writes C(gres.conf) from the facts, gives slurmd the limits C(rdma_memlock) and C(rdma_nofile), and installs
        C(gpuops-node-check) for a health check, a prolog or a timer.
      - Where slurmd is installed, it sets logind's C(RemoveIPC=no), so that a logout does not delete a job's shared
        memory.
      - The check takes C(rocm_expect) and the skips, severities and waivers of the role C(validate).
    options:
      slurm_gpu_state:
        description: 'C(absent) removes the check, its timer, slurmd''s limits, logind''s setting, and its lines
          in Slurm''s files. One of C(present), C(absent). Default: C(present).'
        type: str
        version_added: 0.2.0
      slurm_gpu_gres:
        description: 'Whether to write the node''s line in C(gres.conf). A file that already describes its GPUs
          is left alone. Type: boolean. Default: C(true).'
        type: raw
      slurm_gpu_edit_conf:
        description: 'Whether to add the health check and C(PropagateResourceLimitsExcept) to C(slurm.conf), if
          they are not set there. With C(false), the role only prints those lines. Type: boolean. Default: C(false).'
        type: raw
      slurm_gpu_conf_dir:
        description: The folder of C(slurm.conf). By default C(/etc/slurm) and the other usual ones are tried.
        type: str
      slurm_gpu_scontrol:
        description: The path of C(scontrol), where it is not on the PATH.
        type: str
      slurm_gpu_interval:
        description: 'Seconds between checks, for the timer and for a C(HealthCheckInterval) that the role adds.
          From 10 to 65533. Type: integer. Default: C(300).'
        type: raw
      slurm_gpu_metrics_dir:
        description: The folder of node_exporter's textfile collector. With it, a systemd timer runs the check.
        type: str
      slurm_gpu_prolog_level:
        description: 'With C(standard), the check as a Slurm prolog also runs the native kernels on the job''s GPUs.
          One of C(quick), C(standard). Default: C(quick).'
        type: str
        version_added: 0.2.0
      slurm_gpu_drain:
        description: 'Whether to drain unfit nodes, and resume them when they pass. It applies to both C(validate)
          and C(gpuops-node-check). Type: boolean. Default: C(false).'
        type: raw
      slurm_gpu_drain_share:
        description: 'The largest share of the cluster''s GPU nodes that may be drained at a time, such as C(0.1)
          or C(10%). Default: C(0.25).'
        type: str
      slurm_gpu_drain_host:
        description: The host on which validation runs C(scontrol), with become. By default it runs on the controller,
          as the user who runs Ansible.
        type: str
      slurm_gpu_job_wait:
        description: 'How many seconds a playbook waits for a node''s Slurm jobs to end. The node is drained meanwhile.
          By default 3,600 for C(upgrade), C(reboot) and C(accept), and 0 for C(validate) and C(train), which then
          skip a busy node. From 0 to 2592000. Type: integer.'
        type: raw
        version_added: 0.2.0
      slurm_gpu_prove_hours:
        description: 'Retest an idle node at the level C(standard) once its last pass is this many hours old. The
          test stops as soon as a job needs the node. By default idle nodes are not retested. From 0.001 to 8760.
          Type: number.'
        type: raw
        version_added: 0.2.0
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
      rdma_state:
        description: 'C(absent) removes the role''s files, and restores Docker''s earlier limits. Packages stay.
          One of C(present), C(absent). Default: C(present).'
        type: str
      rdma_packages:
        description: The packages to install. By default rdma-core, the verbs tools and perftest, or none if a vendor's
          OFED is installed.
        type: list
        elements: str
      rdma_memlock:
        description: 'The limit on locked memory, as C(unlimited) or a size such as C(64GiB). Default: C(unlimited).'
        type: str
      rdma_nofile:
        description: 'The limit on open files. From 1024 to 1073741824. Type: integer. Default: C(1048576).'
        type: raw
      rdma_services:
        description: 'The systemd services that start jobs, and so need the limits. Default: C([ssh, sshd, slurmd]).'
        type: list
        elements: str
      rdma_host_provider:
        description: 'Whether the collection''s containers get the host''s libibverbs providers. By default the
          node''s present choice is kept. Type: boolean.'
        type: raw
      rdma_perftest_build:
        description: 'Whether to build perftest with ROCm, which the check C(rdma.gpu_direct) needs. C(false) does
          not remove an earlier build. Type: boolean. Default: C(false).'
        type: raw
      rdma_perftest_repository:
        description: 'The git URL to build perftest from. Default: C(https://github.com/linux-rdma/perftest.git).'
        type: str
      rdma_perftest_ref:
        description: 'The commit or tag of perftest to build, by default that of the release 26.04.17. Default:
          C(720b61082454e189b1f21835ec175536a944afc3).'
        type: str
      rdma_perftest_rocm_path:
        description: 'The folder of the ROCm to build perftest against. Default: C(/opt/rocm).'
        type: str
      rdma_allow_restart:
        description: 'Whether Docker may be restarted, to apply the limits, while containers run. Type: boolean.
          Default: C(false).'
        type: raw
      validate_strict:
        description: 'Whether a warning that is not waived also makes a node unfit. Type: boolean. Default: C(false).'
        type: raw
      validate_skip:
        description: Checks to leave out, by id or by a pattern such as C(pcie.*).
        type: list
        elements: str
      validate_severity:
        description: 'Maps a check''s id or pattern to C(warn) or C(fail), the status to give to the problems that
          it finds. Type: dictionary.'
        type: raw
      validate_waivers:
        description: 'Temporary exceptions for known faults. Each has C(check), C(reason) and C(until) (the last
          day, in UTC), and may be narrowed by C(hosts) and C(subject). Type: list.'
        type: raw
      validate_backend:
        description: 'What runs the kernels. C(native) needs only ROCm''s libraries, and C(torch) also tests a PyTorch.
          C(auto) uses C(torch) if you name a Python or an image. Otherwise it uses C(native) if ROCm is installed,
          and any PyTorch on the node if not. One of C(auto), C(native), C(torch). Default: C(auto).'
        type: str
      validate_python:
        description: A Python on the node that has PyTorch, to run the kernels under.
        type: str
      validate_image:
        description: The image to run the kernels in. With neither this nor O(validate_python), the first of C(rocm_images)
          that should hold PyTorch is used, unless O(validate_backend=native).
        type: str
      validate_devices:
        description: The GPUs to run the kernels on, by default all. C(cpu) runs them on the CPU, and the report
          says so.
        type: list
        elements: str
      validate_seed:
        description: 'The seed of the random data in the sweep, the exact products and the memory patterns. Give
          an earlier run''s seed to repeat its data. By default each run has a new one, which the report keeps for
          each node in C(measurements.kernels.seed). From 0 to 4294967295. Type: integer.'
        type: raw
      validate_connect_timeout:
        description: 'Extra seconds that each stage gets, beyond its own limit, to log in, start and answer. From
          1 to 2592000. Type: integer. Default: C(60).'
        type: raw
      validate_read_timeout:
        description: 'Seconds to wait for a node''s files and tools. From 1 to 2592000. Type: integer. Default:
          C(20).'
        type: raw
      validate_kernel_timeout:
        description: 'Seconds to wait for the kernels, besides the burn-in. From 1 to 2592000. Type: integer. Default:
          C(300).'
        type: raw
      validate_burn_in_seconds:
        description: 'How many seconds the level C(burn_in) loads the GPUs. From 1 to 2592000. Type: integer. Default:
          C(600).'
        type: raw
      validate_burn_in_part_seconds:
        description: 'A burn-in longer than this many seconds runs detached, in parts of this length. All nodes
          then run it at once, it outlives the controller, and after a kill or a reboot it resumes from the last
          finished part. From 1 to 604800. Type: integer. Default: C(900).'
        type: raw
      validate_run_dir:
        description: 'Where a node keeps a detached burn-in, and the results of the playbook C(accept). Default:
          C(~/gpuops-runs).'
        type: str
      validate_baseline:
        description: A file of each node's own earlier figures to compare with. A relative path starts at the inventory.
        type: str
      validate_save_baseline:
        description: 'Whether to save the fit nodes'' figures in O(validate_baseline), instead of comparing with
          it. Type: boolean. Default: C(false).'
        type: raw
      validate_history_dir:
        description: The folder of the ledger, on the controller. By default C(gpuops-rocm) in C($XDG_STATE_HOME),
          or in C(~/.local/state).
        type: str
      validate_history_days:
        description: 'For how many days a hardware fault counts in C(host.history). From 1 to 400. Type: integer.
          Default: C(7).'
        type: raw
      validate_history_boots:
        description: 'A node fails C(host.history) if it had a hardware fault in this many boots within O(validate_history_days).
          From 1 to 50. Type: integer. Default: C(2).'
        type: raw
      validate_commands:
        description: 'Your own checks. Each has an C(id) that starts with C(site.), a shell C(command) that exits
          0 on a healthy node, a C(fix) in words, and a C(timeout) in seconds, by default 20. Type: list.'
        type: raw
      validate_busy:
        description: 'How to treat a node whose GPUs are in use. C(unfit) suits a check before a job. C(quick) suits
          a run from cron: the node gets only the C(quick) checks, and is fit if it passes them. One of C(unfit),
          C(quick). Default: C(unfit).'
        type: str
      validate_mended:
        description: 'The hosts that a person has repaired, as with a new cable. Give it with -e. It closes their
          tickets and stops past events from counting, but each fault must still pass its test. A ticket that asks
          for a new GPU closes only when the GPU is replaced. Type: list.'
        type: raw
      validate_notify:
        description: A shell command to run on the controller when a node's verdict has changed. It gets the changes
          as JSON on its standard input.
        type: str

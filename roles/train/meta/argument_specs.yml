---
# Generated from meta/settings.yml by `make docs`.
# Ansible checks this spec before the role's first task, which converts and checks every value. So the spec leaves out
# whatever would make Ansible refuse a valid value:
# - bool, int, float and dict refuse an empty value, and the `true # comment` or `{gpus: 8}` of an INI inventory.
# - A list of dicts refuses a single dict, and choices refuse `burn-in` for `burn_in`.
# - With a default, a variable may not be null.
argument_specs:
  main:
    short_description: Validate, then start, follow or stop a training job
    description:
      - Runs Primus or a torchrun script on fit nodes, under a supervisor that outlives the controller.
      - Afterwards C(train_report) holds C(directory), C(run) and C(summary).
    options:
      train_action:
        description: 'C(start) starts the job unless it has been started, and follows it. C(restart) runs a job
          that has ended once more. C(list) shows every job that the nodes know. One of C(start), C(restart), C(status),
          C(logs), C(stop), C(list). Default: C(start).'
        type: str
      train_name:
        description: The job's name. By default, its model and precision, or the name of its script or config.
        type: str
      train_model:
        description: 'The model to pretrain with Primus and torchtitan: C(llama3.1_8B), C(llama3.1_70B), C(llama3.1_405B),
          C(deepseek_v3_16b) or C(deepseek_v3_236b).'
        type: str
      train_precision:
        description: 'The precision of O(train_model), C(BF16) or C(FP8). Default: C(BF16).'
        type: str
      train_config:
        description: In place of a model, any config of Primus, within the checkout or by its full path on the nodes.
        type: str
      train_command:
        description: In place of a model, any command of Primus, such as C(preflight).
        type: str
      train_script:
        description: In place of Primus, a script for torchrun. A full path is on the nodes. A relative one is a
          file beside the inventory or in the current folder, which is sent to them.
        type: str
      train_project:
        description: A folder on the controller, of up to 32 MiB, which is sent to the nodes and is the job's working
          folder. O(train_script) is then a path within it.
        type: str
        version_added: 0.2.0
      train_args:
        description: 'More arguments for Primus or the script, as a list or a command line. Type: list.'
        type: raw
      train_python:
        description: The nodes' Python for O(train_script). Without this or O(train_image), the job uses the Python
          or image that validation uses.
        type: str
      train_image:
        description: The image for O(train_script).
        type: str
      train_launcher:
        description: 'C(ssh) runs on one node or several. C(kubernetes) writes a manifest, and starts nothing. One
          of C(single), C(ssh), C(slurm), C(kubernetes). Default: C(ssh).'
        type: str
      train_nodes:
        description: 'How many nodes the job needs. By default it takes the largest set of similar nodes that are
          fit. From 1 to 100000. Type: integer.'
        type: raw
      train_gpus:
        description: 'Ranks on each node. By default, one for each GPU or partition. From 1 to 1024. Type: integer.'
        type: raw
      train_env:
        description: 'Variables for the job. They win over the fabric''s file, and show in commands and reports.
          Type: dictionary.'
        type: raw
      train_secrets:
        description: 'Secret variables for the job. C(HF_TOKEN) and C(WANDB_API_KEY) are also taken from the controller''s
          environment. Type: dictionary.'
        type: raw
      train_mounts:
        description: Folders for a container, as C(/data), C(/data:ro) or C(/mnt/a:/data), besides C(fabric_shared_paths).
        type: list
        elements: str
      train_data_dir:
        description: Where Primus keeps tokenizers and data. Several nodes must share it. By default, the checkout's
          C(data).
        type: str
      train_dir:
        description: 'Where each node keeps its jobs'' logs and states. With no SSH, the controller must share it.
          Default: C(~/gpuops-jobs).'
        type: str
      train_wait:
        description: 'The most seconds to follow the job. The job keeps running after that. By default 900, or 30
          days if the playbook must stay to restart it. From 0 to 2592000. Type: integer.'
        type: raw
      train_patience:
        description: 'Seconds for which a node may be silent, or late to start, before the others stop. With no
          SSH, also the longest wait for Slurm to give nodes for the gate. From 5 to 86400. Type: integer. Default:
          C(300).'
        type: raw
      train_stall_seconds:
        description: 'Stop a job that prints nothing for this many seconds. Before its first step, at least 30 minutes
          are allowed. By default a silence of 30 minutes is only reported. C(0) turns that off. From 0 to 2592000.
          Type: integer.'
        type: raw
        version_added: 0.2.0
      train_restarts:
        description: 'How many times to restart the job after a machine''s fault or a hang. A spare replaces the
          bad node. From 0 to 30. Type: integer. Default: C(0).'
        type: raw
        version_added: 0.2.0
      train_log_lines:
        description: 'How many of each node''s last lines the action C(logs) prints. From 0 to 100000. Type: integer.
          Default: C(40).'
        type: raw
      train_price_per_gpu_hour:
        description: 'The price of one GPU-hour, in any currency. The summary then gives the job''s cost. From 0
          to 1000000000. Type: number.'
        type: raw
      train_slurm_args:
        description: 'More options for srun, such as C(--partition=gpu --account=team --time=8:00:00). Type: list.'
        type: raw
      train_kubernetes_resources:
        description: 'Each pod''s limits besides C(amd.com/gpu), such as its RDMA devices. Type: dictionary.'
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
      slurm_gpu_state:
        description: 'C(absent) removes the check, its timer, slurmd''s limits, logind''s setting, and its lines
          in Slurm''s files. One of C(present), C(absent). Default: C(present).'
        type: str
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
      slurm_gpu_prove_hours:
        description: 'Retest an idle node at the level C(standard) once its last pass is this many hours old. The
          test stops as soon as a job needs the node. By default idle nodes are not retested. From 0.001 to 8760.
          Type: number.'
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

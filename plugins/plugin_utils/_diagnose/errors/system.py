"""Errors of the driver's install, of access to the GPUs, of containers and of Slurm."""

from .known import KnownError

# Signs that the GPUs work. A container has no modules of its own, and scripts carry on when modprobe fails there.
GPUS_WORK = ("nccl info", "rock module is loaded", "rock module version", "train_loss")

# fmt: off
SYSTEM_ERRORS = (
    KnownError(
        "key_rejected", "driver",
        "Secure Boot refuses the driver, because the key that signed it is not enrolled.",
        "Enrol the key that DKMS signs with (mokutil --import), use the distribution's driver, or turn Secure Boot "
        "off.",
        # Without "insert", these are also the errors of an expired Kerberos ticket and of a locked folder.
        ("insert & key was rejected by service", "insert & required key not available"),
        "Azure/az-cgpu-onboarding#55", blame="node",
    ),
    KnownError(
        "driver_too_old", "driver",
        "This release of the driver does not compile for the kernel, which is usually too new for it.",
        "Boot a supported kernel, or use a newer driver or the distribution's own (amdgpu_driver_source). DKMS's "
        "make.log has the first error.",
        ("bad return status for module build", "/amd/amdgpu/ & : error:", "/amd/amdkcl/ & : error:",
         "/amd/amdkfd/ & : error:"),
        "ROCm/legacy-rocm-build#5111, ROCm/amdgpu#192", blame="node", effect_of=("headers_missing",),
    ),
    KnownError(
        "headers_missing", "driver",
        "DKMS has no headers for the kernel.",
        "Install this kernel's headers, and run `dkms autoinstall`.",
        ("your kernel headers for kernel & cannot be found",),
        "dell/dkms: dkms.in", blame="node",
    ),
    KnownError(
        "driver_not_built", "driver",
        "There is no amdgpu module for the running kernel.",
        "Install this kernel's headers and extra modules, run `dkms autoinstall`, and read DKMS's make.log if that "
        "fails.",
        ("module amdgpu not found",),
        "kmod: modprobe.c", blame="node", unless=GPUS_WORK,
    ),
    KnownError(
        "driver_not_loaded", "driver",
        "The amdgpu driver is not loaded. Cloud images often blacklist it.",
        "Run `modprobe amdgpu`, and look for a blacklist in /etc/modprobe.d and on the kernel's command line.",
        ("rock module is not loaded", "amdgpu not found in modules", "driver not initialized & amdgpu",
         "amdsmi_status_driver_not_loaded", "amdgpu & deny-listed", "amdgpu & is blacklisted",
         "drivers not loaded & amdgpu"),
        "ROCm/rocminfo, ROCm/amdsmi", blame="node",
    ),
    KnownError(
        "kernel_module_missing", "driver",
        "The running kernel lacks a module.",
        "Install the kernel's extra modules (linux-modules-extra, kernel-modules-extra), or run `dkms autoinstall`. "
        "In a container, load the module on the host.",
        (),
        "kmod: modprobe.c",
        subject=r"module \S+ not found in directory",
    ),
    KnownError(
        "kfd_missing", "driver",
        "/dev/kfd is absent: the driver is not loaded, or the container was not given the device.",
        "On the host, run `modprobe amdgpu`. Start a container with --device=/dev/kfd --device=/dev/dri.",
        ("/dev/kfd & no such file",),
        "ROCm/rocminfo",
    ),
    KnownError(
        "kfd_denied", "driver",
        "The user may not open the GPU's device files, which usually belong to the group render.",
        "Add the user to the render and video groups (the gpu_access role), and log in again. Give a container both "
        "--device flags, and --group-add with the number that `stat -c %g /dev/kfd` prints; video is not enough. "
        "Rootless Podman needs --group-add keep-groups instead, which works only with crun.",
        ("/dev/kfd & permission", "/dev/kfd & not permitted", "/dev/dri/ & permission denied",
         "is not member of & drm access group", "missing & required groups & render"),
        "ROCm/ROCm-docker#116, podman-container-tools/podman#25897",
    ),
    KnownError(
        "kfd_broken", "driver",
        "/dev/kfd exists and may be opened, but the driver has started no GPU. Groups are not the cause.",
        "Read `sudo dmesg` for why. The validate playbook does that in kernel.log.",
        ("open /dev/kfd & cannot allocate memory", "open /dev/kfd & bad address", "open /dev/kfd & invalid argument",
         "open /dev/kfd & no such device", "open /dev/kfd & temporarily unavailable",
         "open /dev/kfd & input/output error"),
        "ROCm/rocminfo#41", blame="node",
    ),
    KnownError(
        "selinux", "container",
        "The runtime could not map the GPU's memory. In a container, that is usually SELinux.",
        "Run `setsebool -P container_use_devices on` (container_engine_selinux_devices), or start the container with "
        "--security-opt label=disable. Outside one, check that the driver and ROCm fit each other.",
        ("memory critical error by agent & memory in use", "avc: & denied & /dev/kfd", "avc: & denied & hsa_device_t"),
        "ROCm/legacy-rocm-build#6182, and projects' notes",
    ),
    KnownError(
        "keep_groups", "container",
        "--group-add keep-groups is an option of rootless Podman with crun, and Docker rejects it.",
        "With Docker, pass the numeric groups that own /dev/kfd and /dev/dri/renderD*.",
        ("unable to find group keep-groups",),
        "mviereck/x11docker#518",
    ),
    KnownError(
        "group_not_in_image", "container",
        "The image has no group of that name, and the host's number for it differs anyway.",
        "Pass --group-add the number that `stat -c %g /dev/kfd` prints on the host.",
        ("unable to find group render", "unable to find group video"),
        "moby/moby",
    ),
    KnownError(
        "no_infiniband_device", "container",
        "The container asks for /dev/infiniband, and this node has no RDMA device.",
        "On a lone node, leave that device out. In a cluster, install and load the RDMA stack (the rdma role).",
        ("/dev/infiniband & no such file",),
        "moby/moby",
    ),
    KnownError(
        "engine_denied", "container",
        "The user may not use Docker's socket.",
        "Use sudo or rootless Podman, or add the user to the docker group, which is as good as root.",
        ("permission denied & docker.sock",),
        "docker/cli",
    ),
    KnownError(
        "rocm_not_on_path", "software",
        "ROCm's tools are not on the PATH here.",
        "Run the command inside the ROCm image, add /opt/rocm/bin to the PATH, or load the site's module (`module "
        "load rocm/7.2.0`).",
        ("rocminfo: command not found", "rocminfo: not found", "command not found: rocminfo",
         "command 'rocminfo' not found", "rocm-smi: command not found", "rocm-smi: not found",
         "command not found: rocm-smi", "command 'rocm-smi' not found", "amd-smi: command not found",
         "amd-smi: not found", "command not found: amd-smi", "command 'amd-smi' not found",
         "hipcc: command not found", "hipcc: not found", "command not found: hipcc", "command 'hipcc' not found"),
        "bash, dash, zsh",
    ),
    KnownError(
        "ipc_removed", "host",
        "A file of the job's in /dev/shm was deleted while it ran. Usually systemd-logind did that, when the user's "
        "last login to the node ended: a Slurm job does not count as one.",
        "Set RemoveIPC=no in logind.conf, as the role slurm_gpu does. Until then, run `loginctl enable-linger` on "
        "each node, or do not log in to one while a job runs there.",
        ("could not unlink the shared memory file & no such file",),
        "mlcommons/storage#528, mlcommons/storage#447",
        subject=r"no such file.*multiprocessing/synchronize\.py in __setstate__",  # a semaphore, in a new worker
    ),
    KnownError(
        "shared_memory", "host",
        "/dev/shm is too small, or has lost a file of the job's. A container gets 64 MiB by default.",
        "Start the container with --ipc=host, or with --shm-size=16g. Outside one, first look at `df /dev/shm`, and "
        "then set RemoveIPC=no in logind.conf, or a logout deletes the user's files there.",
        ("insufficient shared memory", "/dev/shm/ & no space left", "error while creating shared memory segment",
         "failed to extend /dev/shm", "bus error & shared memory"),
        "ROCm/rccl: misc/shmutils.cc",
        subject=r"/dev/shm|shm_open|shared memory (?:segment|file|object)|</torch_\d|sigbus|bus error",
    ),
    KnownError(
        "disk_full", "host",
        "A disk is full. It may be one that the nodes share.",
        "Free space, or move the images, the model cache (HF_HOME) and the checkpoints to the large drive.",
        ("no space left on device",),
        "the C library", effect_of=("shared_memory",),
    ),
    KnownError(
        "disk_quota", "host",
        "The job's user, group or project has used up its disk quota.",
        "Delete old checkpoints, write them elsewhere, or ask for a larger quota.",
        ("disk quota exceeded",),
        "the C library", blame="job",
    ),
    KnownError(
        "host_out_of_memory", "host",
        "The job used more host memory than it may, and was killed.",
        "Ask for more memory, or use fewer loader workers and less offloading.",
        ("oom-kill event", "oom_kill event", "oomkilled", "defaultcpuallocator: can't allocate memory"),
        "SchedMD/slurm, pytorch/pytorch", blame="job",
        subject=r"bad_alloc|\bmemoryerror|oom.?kill",
    ),
    KnownError(
        "gated_model", "program",
        "Hugging Face refused the download: the token is missing, or has no access to the model.",
        "Accept the model's terms, and pass HF_TOKEN into the container.",
        ("gatedrepoerror", "gated repo", "401 client error & huggingface", "403 client error & huggingface",
         "invalid user token", "hugging face download fail"),
        "huggingface/huggingface_hub",
    ),
    KnownError(
        "port_in_use", "program",
        "Another process has the port that the job wants to listen on.",
        "End the earlier job, or choose another MASTER_PORT (for the train playbook, fabric_rendezvous_port).",
        ("address already in use", "eaddrinuse"),
        "the C library",
    ),
    KnownError(
        "killed", "host",
        "Something outside the job killed a process: most often the kernel, when the host's memory runs out.",
        "Look for `Out of memory` in that node's `dmesg`. If it is there, use fewer loader workers or less offloading.",
        (),
        "pytorch/pytorch, bash", blame="job",
        subject=r"sigkill\b|\bkilled\b(?! by signal: (?!killed))|signal 9\b|(?:code|status)\W{1,3}(?:(?<=-)9|137)\b",
    ),
    KnownError(
        "crashed", "program",
        "A process crashed in native code.",
        "Run again with PYTHONFAULTHANDLER=1, or under rocgdb, to see where.",
        (),
        "pytorch/pytorch, bash", blame="job",
        subject=r"segmentation fault|segfault|sigsegv|signal 11\b|(?:code|status)\W{1,3}(?:(?<=-)11|139)\b",
    ),
    KnownError(
        "slurm_node_failure", "slurm",
        "Slurm lost one of the job's nodes. The node that printed the line is not always that one.",
        "`sinfo -R` names the node and the reason, and `sacct -j JOB -o FailedNode` the node of an older job.",
        ("due to node failure", "srun: error: node failure on"),
        "SchedMD/slurm: slurmstepd/req.c", blame="node",
    ),
    KnownError(
        "slurm_time_limit", "program",
        "Slurm ended the job at its time limit.",
        "Ask for a longer --time. If the log had stopped growing before that, the job hung.",
        ("cancelled & due to time limit",),
        "SchedMD/slurm: slurmstepd/req.c", blame="job",
    ),
    KnownError(
        "slurm_preempted", "program",
        "Slurm gave the nodes to another job.",
        "Start it again, from its checkpoint.",
        ("cancelled & due to preemption",),
        "SchedMD/slurm: slurmstepd/req.c", blame="job",
    ),
    KnownError(
        "slurm_prolog", "slurm",
        "The site's prolog failed on a node, so Slurm drained it and did not start the job.",
        "`sinfo -R` names the node, and its slurmd log has the prolog's output. Submit the job again.",
        ("prolog failure", "prolog failed"),
        "SchedMD/slurm", blame="node",
    ),
    KnownError(
        "job_pending", "slurm",
        "Slurm has no free node that fits the request.",
        "Read the reason in `squeue`, and compare the partition and --constraint with what `sinfo -o '%P %f %t'` "
        "offers.",
        ("requested node configuration is not available", "invalid feature specification", "reqnodenotavail",
         "0:00 & (resources)", "0:00 & (priority)", "jobstate=pending", "job stays pending"),
        "SchedMD/slurm", severity="warn",
    ),
    KnownError(
        "slurm_no_rsmi", "slurm",
        "slurmd cannot load ROCm SMI (rsmi), so AutoDetect finds no GPU.",
        "Install that library, or list the devices with File= in gres.conf, as the role slurm_gpu does.",
        ("configured with rsmi, but", "configured to autodetect rsmi", "failed to initialize rsmi",
         "ignoring file-less gpu"),
        "SchedMD/slurm: interfaces/gpu.c; openhpc/ohpc#2057",
    ),
    KnownError(
        "slurm_gres_count", "slurm",
        "slurmd sees fewer GPUs than slurm.conf declares: the driver was not up yet, a GPU is gone, or gres.conf is "
        "wrong.",
        "Run the validate playbook on the node. If it has all its GPUs, write gres.conf with the role slurm_gpu, "
        "restart slurmd, and resume the node.",
        ("count reported lower than configured", "gres/gpu & count too low", "does not match what was detected"),
        "SchedMD/slurm: interfaces/gres.c", effect_of=("slurm_no_rsmi", "slurm_gres_file"),
    ),
    KnownError(
        "slurm_gres_type", "slurm",
        "The Gres of slurm.conf does not match the GPUs that slurmd has detected, so it ignores them.",
        "Give Gres the type and the count that `slurmd -G` prints, or write gres.conf with the role slurm_gpu.",
        ("discarding the following config-only gpu", "autodetected gpus are being ignored"),
        "SlinkyProject/slurm-operator#57", effect_of=("slurm_no_rsmi",),
    ),
    KnownError(
        "slurm_gres_file", "slurm",
        "gres.conf names a device file that is not there: the driver loads after slurmd, or the partition mode has "
        "changed.",
        "Write gres.conf again with the role slurm_gpu, and start slurmd after the driver.",
        ("can't stat gres.conf file",),
        "SchedMD/slurm: interfaces/gres.c",
    ),
    KnownError(
        "slurm_gres_request", "slurm",
        "Slurm does not know the GPUs that the job asks for.",
        "Compare --gres with what `sinfo -o '%N %G'` offers, and check GresTypes=gpu in slurm.conf.",
        ("invalid generic resource",),
        "SchedMD/slurm: common/slurm_errno.c",
    ),
)
# fmt: on

"""Errors of ROCm's runtime and libraries, and of the frameworks on them."""

from .known import GPU_FAULTS, NO_DEVICE, KnownError

# fmt: off
GPU_ERRORS = (
    KnownError(
        "module_missing", "software",
        "A Python module is missing where the job runs, or is not the version that the program expects.",
        "Install it there, or run under a Python or an image that has it (train_python, train_image).",
        (),
        "python/cpython",
        subject="no module named|modulenotfounderror|cannot import name",
    ),
    KnownError(
        "library_missing", "software",
        "The program cannot find a library. If it is one of ROCm's, the program may be built for another release.",
        "Put the matching ROCm's lib folder on LD_LIBRARY_PATH, or run in the image that it was built for.",
        ("libamdhip & cannot open shared object & !warning", "libhsa & cannot open shared object & !warning",
         "librccl.so & cannot open shared object & !warning", "libroc & cannot open shared object & !warning",
         "libhip & cannot open shared object & !warning"),
        "the dynamic loader",
        subject="cannot open shared object|error while loading shared libraries",
    ),
    KnownError(
        "library_mismatch", "software",
        "The program mixes libraries from two releases of ROCm or PyTorch, or was built for a different release.",
        "Leave only one ROCm on LD_LIBRARY_PATH. PyTorch's wheels bring their own, and need none there.",
        ("libamdhip & undefined symbol", "libhsa & undefined symbol", "librccl.so & undefined symbol",
         "libamd_smi & undefined symbol", "libtorch_hip & undefined symbol", "version `hip_ & not found",
         "version `rocr_ & not found"),
        "the dynamic loader",
        subject="undefined symbol|version .glibc",
    ),
    KnownError(
        "wrong_torch", "software",
        "This PyTorch is a CPU or CUDA build, not a ROCm one.",
        "Install torch from a ROCm wheel index, or use a rocm/pytorch image. torch.version.hip must not be None.",
        ("torch not compiled with cuda enabled", "found no nvidia driver"),
        "pytorch/pytorch",
    ),
    KnownError(
        "apptainer_rocblas", "software",
        "Apptainer's --rocm has bound the host's rocBLAS without its data files.",
        "Leave --rocm out, and bind /dev/kfd and /dev/dri. The gfx target is not the cause.",
        ("/.singularity.d/libs/ & tensilelibrary",),
        "apptainer/apptainer#1621",
    ),
    KnownError(
        "no_code_for_gpu", "software",
        "The build has no code for this GPU's gfx target.",
        "Use an image or wheel that is built for the target that rocminfo shows, or rebuild the program for it. "
        "MI350X and MI355X (gfx950) need ROCm 7.0.1 or newer.",
        ("hiperrornobinaryforgpu", "invalid device function", "no kernel image is available",
         "tensilelibrary & cannot read", "hsa_status_error_invalid_isa", "device kernel image is invalid",
         "hsa_status_error_invalid_code_object", "unable to find code object", "rocblaslt error & cannot read",
         "no compatible code objects found", "hiperrorinvaliddevicefunction"),
        "ROCm/clr: hip_error.cpp; ROCm/rocBLAS: tensile_host.cpp", effect_of=("apptainer_rocblas",),
        subject=r"code.?object|kernel.?image|device.?function|tensilelibrary|\.hsaco|keyerror: .gfx"
        r"|(?:unsupported|unknown|not support\w*|invalid|no kernel).{0,40}(?:gfx\d|gpu arch|amdgpu target)"
        r"|gfx\d\w+.{0,40}(?:unsupported|not support)",
    ),
    KnownError(
        "gpu_too_new", "software",
        "This ROCm does not know the GPU, or HSA_OVERRIDE_GFX_VERSION is not a valid version.",
        "Use a newer ROCm, and unset HSA_OVERRIDE_GFX_VERSION or give it as 11.0.0.",
        ("is not supported in libhsakmt", "hsa_override_gfx_version & is invalid"),
        "ROCm/ROCR-Runtime: topology.c",
    ),
    KnownError(
        "blas_no_solution", "software",
        "rocBLAS has no kernel for this product on this GPU.",
        "Use a ROCm that supports the GPU, or another data type. With PyTorch, try TORCH_BLAS_PREFER_HIPBLASLT=1.",
        ("rocblas error & no tensile solution found",),
        "ROCm/rocBLAS: tensile_host.cpp", blame="job",
    ),
    KnownError(
        "no_atomics", "driver",
        "A kernel needs PCIe atomics, and a GPU sits in a slot without them, such as one on the chipset.",
        "On ROCm 7.2.1, first try the RCCL of another release, such as 7.2.0. Otherwise move every GPU to a slot that "
        "is wired to the CPU, with the same number of lanes for each.",
        ("operation cannot be performed in the present state", "hiperrorillegalstate", "pcie atomics not enabled"),
        "ROCm/clr: rocvirtual.cpp; ROCm/legacy-rocm-build#6074", blame="node",
    ),
    KnownError(
        "iommu", "driver",
        "The IOMMU is not in passthrough mode, so work across GPUs can hang.",
        "Add iommu=pt to the kernel's command line (host_tuning_kernel_parameters), and reboot.",
        ('missing "iommu=pt"',),
        "ROCm/rccl: init.cc", blame="node", severity="warn",
    ),
    KnownError(
        "numa_balancing", "driver",
        "NUMA balancing is on, which makes RCCL's speed vary.",
        "Turn it off with the role host_tuning.",
        ("numa auto balancing enabled",),
        "ROCm/rccl: init.cc", blame="node", severity="warn",
    ),
    KnownError(
        "scratch_reclaim", "driver",
        "With this firmware or ROCm, RCCL is slow without HSA_NO_SCRATCH_RECLAIM=1, and newer releases end the job.",
        "Set HSA_NO_SCRATCH_RECLAIM=1 (the role fabric does), or update the driver and its firmware.",
        ("hsa_no_scratch_reclaim & not set", "hsa_no_scratch_reclaim=1 must be set"),
        "ROCm/rccl#1683",
    ),
    KnownError(
        "ray_visibility", "program",
        "Ray refuses ROCR_VISIBLE_DEVICES.",
        "Unset it, and select the GPUs with HIP_VISIBLE_DEVICES.",
        ("use hip_visible_devices instead of rocr_visible_devices",),
        "ray-project/ray#53737",
    ),
    KnownError(
        "device_index", "program",
        "The job asks for a GPU that it cannot see, or two ranks took the same one.",
        "Start no more ranks than there are visible GPUs. Set only one of HIP_VISIBLE_DEVICES, CUDA_VISIBLE_DEVICES "
        "and ROCR_VISIBLE_DEVICES; the visible GPUs are numbered from 0.",
        ("invalid device ordinal", "duplicate gpu detected", "hip_visible_devices contains more devices"),
        "ROCm/clr: hip_error.cpp; ROCm/rccl: init.cc",
    ),
    KnownError(
        "no_gpu", "driver",
        "The program sees no GPU: it may not open the devices, or a variable hides them.",
        "Check the render and video groups, a container's --device=/dev/kfd --device=/dev/dri, and the "
        "*_VISIBLE_DEVICES variables.",
        ("no hip gpus are available", "hiperrornodevice", "no rocm-capable device", "no gpus found", "no amd gpus",
         "no gpu found", "found 0 amdgpus", "could not initialize tensile host: no devices found"),
        "ROCm/clr: hip_error.cpp; pytorch/pytorch", effect_of=NO_DEVICE,
    ),
    KnownError(
        "runtime_start", "driver",
        "The ROCm runtime could not start.",
        "Check access to /dev/kfd and every /dev/dri/renderD*, and read `sudo dmesg` for a hung GPU (kernel.log).",
        ("hsa api call failure", "hsa_init failed"),
        "ROCm/legacy-rocm-build#4382", effect_of=NO_DEVICE,
    ),
    KnownError(
        "no_readings", "driver",
        "A GPU gave no answer when it was asked for its memory, its properties or its sensors.",
        "Unless the GPU is a sleeping Radeon, first look for a failed GPU in `sudo dmesg` on the host. Then check "
        "that this ROCm supports the host's amdgpu driver, and that a container has /dev/kfd and the GPU's "
        "/dev/dri/renderD*.",
        (),
        "ROCm/gpu-operator#330, ROCm/legacy-rocm-build#426",
        subject=r"mem_?get_?info|get_?device_?properties|amdsmi_|rsmi_|gpu.?metrics"
        r"|unable to (?:determine|read|get).{0,20}(?:temperature|clock|power)",
    ),
    KnownError(
        "gpu_out_of_memory", "gpu",
        "The job needs more GPU memory than is free, or than its own cap allows.",
        "Check that nothing else holds the GPU. Then lower micro_batch_size or the context length, recompute more "
        "layers, use FP8, or spread the model over more GPUs.",
        ("hip out of memory", "cuda out of memory", "hiperroroutofmemory", "outofmemoryerror",
         "hip error: out of memory", "failure 'out of memory'", "no available memory for the cache blocks",
         "out-of-memory & error & !killer", "hipmalloc & out of memory"),
        "ROCm/clr: hip_error.cpp; pytorch/pytorch", blame="job",
        subject=r"(?:hip|cuda|gpu|device|vram).*out.?of.?memory|out.?of.?memory.*(?:hip|cuda|gpu|device|vram)",
    ),
    KnownError(
        "queue_resources", "gpu",
        "The runtime could not get scratch memory or another resource for a kernel.",
        "Leave more GPU memory free, or use fewer queues (GPU_MAX_HW_QUEUES) and processes on the GPU.",
        ("aborting with error & hsa_status_error_out_of_resources",),
        "cms-sw/cmssw#46624", blame="job",
        subject="out_of_resources",
    ),
    KnownError(
        "kernel_too_large", "program",
        "A kernel asks for more threads, registers or shared memory than this GPU has.",
        "Use smaller blocks, or settings that were tuned for this GPU.",
        ("too many resources requested for launch", "hip error: invalid configuration argument",
         "hsa_status_error_out_of_registers", "out of resource: shared memory"),
        "ROCm/clr: hip_error.cpp; ROCm/ROCR-Runtime: hsa.cpp", blame="job",
    ),
    KnownError(
        "miopen_cache", "program",
        "MIOpen's cache is shared between jobs, or lies on a network or read-only disk.",
        "Point MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR at a local folder for each job.",
        ("miopen & sqlite database", "miopen & database is locked", "miopen & timeout while waiting for database",
         "miopen & lockfile & permission"),
        "ROCm/MIOpen#1878",
        subject=r"miopen.*(?:db\b|cache|lock)",
    ),
    KnownError(
        "ecc", "gpu",
        "The GPU's memory had an error that it could not correct.",
        "Drain the node, and send its support bundle to the provider or vendor.",
        ("uncorrectable ecc error", "hiperroreccnotcorrectable", "hw exception by gpu & :ecc",
         "memory access fault & ecc failure"),
        "ROCm/ROCR-Runtime: runtime.cpp", blame="node", action="replace",
    ),
    KnownError(
        "gpu_hang", "gpu",
        "A GPU hung or was reset during the job. The cause may be the hardware or, on Radeon, a desktop or more "
        "than two jobs on the same card.",
        "Run the validate playbook on the job's nodes: kernel.log names the GPU that failed first.",
        ("hw exception by gpu & hang", "memory access fault & hang recovery",
         "the launch timed out and was terminated"),
        "ROCm/ROCR-Runtime: runtime.cpp", blame="node", effect_of=("ecc",),
    ),
    KnownError(
        "bad_pointer", "gpu",
        "The program used a GPU address that it does not own. That is rarely the hardware.",
        "Run it with AMD_SERIALIZE_KERNEL=3 to find the call. Suspect the GPU only if other nodes run it well.",
        ("memory access fault by gpu & !ecc failure & !hang recovery", "illegal memory access",
         "hiperrorillegaladdress", "memory_aperture_violation", "hsa_status_error_memory_fault"),
        "ROCm/ROCR-Runtime: runtime.cpp; ROCm/clr: hip_error.cpp", blame="job", effect_of=("ecc",),
    ),
    KnownError(
        "kernel_trap", "gpu",
        "A kernel stopped itself: an assertion failed, as for an index out of range, or it is built for another GPU.",
        "Run it with AMD_SERIALIZE_KERNEL=3 to find the call, and unset HSA_OVERRIDE_GFX_VERSION.",
        ("hsa_status_error_exception", "hsa_status_error_illegal_instruction", "device-side assert triggered"),
        "ROCm/ROCR-Runtime: hsa.cpp; ROCm/clr: hip_error.cpp", blame="job",
    ),
    KnownError(
        "launch_failure", "gpu",
        "A kernel failed, and this line does not say why.",
        "Read `sudo dmesg` for a hang or a page fault. Run the validate playbook on the job's nodes.",
        ("unspecified launch failure", "hiperrorlaunchfailure"),
        "ROCm/clr: hip_error.cpp", blame="job", effect_of=GPU_FAULTS,
    ),
    KnownError(
        "aiter_lock", "program",
        "Workers wait for a lock file of AITER's that is not released, and vLLM's engine waits for them.",
        "If a compiler is running on the node, wait: the first build takes minutes. Otherwise stop the server, delete "
        "the lock file that the line names, and give each server a folder of its own.",
        ("waiting for baton release",),
        "SemiAnalysisAI/InferenceX#1360", blame="job", only_with="no available shared memory broadcast block",
    ),
    KnownError(
        "rvs_failed", "gpu",
        "An action of RVS missed its target.",
        "Find the GPU by its number in /sys/class/kfd/kfd/topology/nodes/*/gpu_id, and check its power cap and "
        "cooling.",
        ("[result] & met: false", "[result] & pass: false", "[result] & mem test & : fail"),
        "ROCm/ROCmValidationSuite", blame="node",
    ),
    KnownError(
        "mfu_over_100", "program",
        "The trainer does not know this GPU's peak speed, so its MFU is measured against another's.",
        "Judge the run by tokens per second or TFLOP/s, never by MFU.",
        ("peak flops undefined",),
        "pytorch/torchtitan#2389", blame="job", severity="warn",
    ),
)
# fmt: on

"""Errors that stop vLLM as it starts. The wordings are those of its source, at the release that the role pins."""

from .known import KnownError

VLLM = "vllm-project/vllm"

# fmt: off
SERVING_ERRORS = (
    KnownError(
        "context_too_long", "program",
        "After the weights are loaded, too little memory is left for one request of the full length.",
        "Lower max_model_len, or raise tensor_parallel_size or gpu_memory_utilization.",
        ("to serve at least one request with the model's max seq len",),
        VLLM,
    ),
    KnownError(
        "context_beyond_model", "program",
        "max_model_len is more than the model was trained for.",
        "Lower max_model_len, or leave it out.",
        ("user-specified max_model_len & is greater",),
        VLLM,
    ),
    KnownError(
        "gpu_taken", "driver",
        "Another program holds so much of the GPU's memory that vLLM cannot get its share.",
        "Give the server other devices, or lower gpu_memory_utilization. The validate playbook names the program.",
        ("free memory on device & is less than",),
        VLLM, blame="job",
    ),
    KnownError(
        "heads_not_divided", "program",
        "The tensor-parallel size does not divide the model's attention heads.",
        "Give a tensor_parallel_size that does, or leave it out.",
        ("total number of attention heads & must be divisible by tensor parallel size",),
        VLLM,
    ),
    KnownError(
        "model_too_new", "program",
        "This vLLM does not know the model's architecture.",
        "Use an image with a newer vLLM (vllm_image).",
        ("model architectures & are not supported for now", "transformers does not recognize this architecture"),
        VLLM,
    ),
    KnownError(
        "remote_code", "program",
        "The model comes with code of its own, which runs only if you allow it.",
        "Read that code. If you trust it, pin the model's revision, and add --trust-remote-code to the arguments.",
        ("consider setting & trust_remote_code=true", "please pass the argument `trust_remote_code=true`"),
        VLLM,
    ),
    KnownError(
        "vllm_no_platform", "driver",
        "vLLM found no GPU platform: Python's amdsmi is missing, or this is not a ROCm build.",
        "Use a ROCm image of vLLM with /dev/kfd and /dev/dri, or install the amdsmi that belongs to your ROCm.",
        ("failed to infer device type",),
        VLLM,
    ),
    KnownError(
        "workers_hang", "collectives",
        "vLLM's engine waits for workers that do not answer. /dev/shm is not the cause.",
        "If they compile kernels, wait. Otherwise try --enforce-eager, and then NCCL_P2P_DISABLE=1 or another RCCL.",
        ("no available shared memory broadcast block",),
        VLLM, blame="job", only_with="broadcast block", is_vague=True, effect_of=("aiter_lock",),
    ),
    KnownError(
        "vllm_arguments", "program",
        "This vLLM does not accept one of the arguments.",
        "Compare them with `vllm serve --help=all` in the same image.",
        ("vllm & error: unrecognized arguments", "vllm & error: argument"),
        VLLM,
    ),
)
# fmt: on

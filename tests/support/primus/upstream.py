"""What AMD-AGI/Primus accepts, and where that was read. The stand-in and the tests of our commands both go by it.

The tag v26.4.0 itself could not be read. Each file was read as it stood before that release, after it, or both; the
comments give the commit where it is known. Where versions differ, the one that is harder on us counts.
"""

# runner/primus-cli at 2b2fab83. It exits with 2 on another option or mode, and drops every "--" after the first.
GLOBAL_OPTIONS = {"--config": 1, "--debug": 0, "--dry-run": 0}
MODES = ("slurm", "container", "direct")

# runner/primus-cli-direct.sh at 01f23208, and a later one that has node_smoke, as v26.4 does. The first other word
# begins Primus's own arguments.
DIRECT_OPTIONS = {
    **GLOBAL_OPTIONS, "--env": 1, "--script": 1, "--log_file": 1, "--patch": 1, "--single": 0, "--numa": 0,
    "--no-numa": 0,
}  # fmt: skip
PLACE = {"NNODES": "1", "NODE_RANK": "0", "GPUS_PER_NODE": "8", "MASTER_ADDR": "localhost", "MASTER_PORT": "1234"}

# runner/primus-cli-container.sh at 494bd8c8, at 00567af3 (v26.2), and a later one that has Apptainer. Any --word is
# handed to the engine. Of an option given as two words only the last counts, but for these. --device is required.
CUMULATIVE = ("device", "cap-add", "volume")
# From the environment, these are turned into arguments NAME=value; and so are those that the config lists.
PASSED_PREFIXES = ("PRIMUS_", "NCCL_", "RCCL_", "GLOO_", "IONIC_", "HIPBLASLT_")

# runner/.primus.yaml at 010e5fa7, with the image that it names at v26.4.0. runner/lib/config.sh at 80dfec91 reads one
# file: that of --config, or else ~/.primus.yaml, or else this.
DEFAULT_CONFIG = {
    "slurm": {"nodes": "1", "time": "4:00:00"},
    "container": {
        "image": ["rocm/primus:v26.3"],
        "device": ["/dev/kfd", "/dev/dri", "/dev/infiniband"],
        "env": [*PLACE, "DOCKER_IMAGE", "HF_TOKEN", "WANDB_API_KEY", "NVTE_CK_IS_V3_ATOMIC_FP32"],
    },
    "direct": {},
}
CONFIG_KEYS = {"main": {"debug"}, "slurm": {"debug"}, "container": {"debug"}, "direct": {"debug", "log_file"}}

# Variables that Primus reads: those above, runner/helpers/envs/base_env.sh, .primus.yaml and tools/installation/env.sh.
VARIABLES = {
    *PLACE, "DATA_PATH", "HF_TOKEN", "WANDB_API_KEY", "PRIMUS_TURBO_ATTN_V3_ATOMIC_FP32", "NVTE_CK_IS_V3_ATOMIC_FP32",
    "NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "PRIMUS_BASE", "MAX_JOBS",
}  # fmt: skip

# Each option's count of values. primus/core/launcher/parser.py; primus/tools/benchmark/gemm_bench_args.py at 01f23208;
# primus/tools/preflight/preflight_args.py at 06e168bf and the later docs/preflight.md. train takes other options as
# overrides of its config.
COMMANDS = {
    "train pretrain": {"--config": 1, "--data_path": 1, "--backend_path": 1, "--export_config": 1},
    "benchmark gemm": {"--M": 1, "--N": 1, "--K": 1, "--dtype": 1, "--duration": 1, "--output-file": 1},
    "preflight": {"--dump-path": 1, "--report-file-name": 1, "--disable-pdf": 0},
}
# primus/tools/benchmark/gemm_bench.py at 01f23208; primus/tools/report.py prints it as Markdown for the file "-".
GEMM_COLUMNS = "host world rank m n k trans_a trans_b dtype avg_time_ms tflop tflops bandwidth_gbps arith_intensity"

# examples/torchtitan/configs/, from a listing of the repository. It showed no 405B for MI325X, and one precision of
# 236b for MI300X and MI325X; we look in the checkout before we name a config.
_EVERYWHERE = [f"{m}-{p}" for m in ("llama3.1_8B", "llama3.1_70B", "deepseek_v3_16b") for p in ("BF16", "FP8")]
_LARGEST = ["llama3.1_405B-BF16", "llama3.1_405B-FP8"]
CONFIGS = {
    "MI300X": [*_EVERYWHERE, *_LARGEST, "deepseek_v3_236b-FP8"],
    "MI325X": [*_EVERYWHERE, "deepseek_v3_236b-BF16"],
    "MI355X": [*_EVERYWHERE, *_LARGEST, "deepseek_v3_236b-BF16", "deepseek_v3_236b-FP8"],
}
CONFIG_PATHS = [
    f"examples/torchtitan/configs/{gpu}/{stem}-pretrain.yaml" for gpu, stems in CONFIGS.items() for stem in stems
]
# runner/helpers/hooks/train/pretrain/torchtitan/prepare.py at 007d8c09: it needs HF_TOKEN, the first node fetches this
# file into the data folder, and the others wait for it.
TOKENIZER = "torchtitan/Llama-3.1-8B/tokenizer.json"

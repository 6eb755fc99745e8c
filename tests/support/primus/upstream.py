"""What AMD-AGI/Primus accepts at v26.4.0, and where that was read. The stand-in and our commands' tests go by it.

tests/opt_in/test_real_primus.py holds REFUSED and CONFIG_PATHS to the real one.
"""

# runner/primus-cli
GLOBAL_OPTIONS = {"--config": 1, "--debug": 0, "--dry-run": 0}

# runner/primus-cli-direct.sh. The first other word begins Primus's own arguments.
DIRECT_OPTIONS = {
    **GLOBAL_OPTIONS, "--env": 1, "--script": 1, "--log_file": 1, "--patch": 1, "--single": 0, "--numa": 0,
    "--no-numa": 0,
}  # fmt: skip
PLACE = {"NNODES": "1", "NODE_RANK": "0", "GPUS_PER_NODE": "8", "MASTER_ADDR": "localhost", "MASTER_PORT": "1234"}
# runner/lib/validation.sh
RANGES, ADDRESS = {"GPUS_PER_NODE": (1, 72), "MASTER_PORT": (1024, 65535)}, r"[a-zA-Z0-9._-]+"

# Variables that Primus reads: those above, runner/helpers/envs/base_env.sh, .primus.yaml and tools/installation/env.sh.
VARIABLES = {
    *PLACE, "DATA_PATH", "HF_TOKEN", "WANDB_API_KEY", "PRIMUS_TURBO_ATTN_V3_ATOMIC_FP32", "NVTE_CK_IS_V3_ATOMIC_FP32",
    "NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "NCCL_IB_HCA", "NCCL_IB_GID_INDEX", "PRIMUS_BASE", "MAX_JOBS",
    "HIP_VISIBLE_DEVICES",
}  # fmt: skip

# Each option's count of values: primus/core/launcher/parser.py, primus/tools/benchmark/gemm_bench_args.py and
# primus/tools/preflight/preflight_args.py. train takes other options as overrides of its config.
COMMANDS = {
    "train pretrain": {"--config": 1, "--data_path": 1, "--backend_path": 1, "--export_config": 1},
    "benchmark gemm": {"--M": 1, "--N": 1, "--K": 1, "--dtype": 1, "--duration": 1, "--output-file": 1},
    "preflight": {"--host": 0, "--gpu": 0, "--network": 0, "--dump-path": 1, "--disable-pdf": 0},
}
# primus/tools/benchmark/gemm_bench.py; primus/tools/report.py prints it as Markdown for the file "-".
GEMM_COLUMNS = "host world rank avg_time_ms tflop tflops bandwidth_gbps arith_intensity"

# examples/torchtitan/configs/. We look in the checkout before we name a config.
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
# runner/helpers/hooks/train/pretrain/torchtitan/prepare.py: it needs HF_TOKEN, the first node fetches this
# file into the data folder, and the others wait for it.
TOKENIZER = "torchtitan/Llama-3.1-8B/tokenizer.json"

# Arguments of primus-cli that fail on one GPU with no HF_TOKEN, and some words of the reason.
_TRAIN = f"direct -- train pretrain --config {CONFIG_PATHS[0]}"
REFUSED = {
    "native -- preflight": "Unknown mode",
    "--config absent.yaml direct -- preflight": "Configuration loading failed",
    "direct --env NODE_RANK=1 -- preflight": "Invalid NODE_RANK",
    "direct --env GPUS_PER_NODE=73 -- preflight": "Invalid GPUS_PER_NODE",
    "direct --env MASTER_PORT=80 -- preflight": "Invalid MASTER_PORT",
    "direct --env MASTER_ADDR=fd00::1 -- preflight": "Invalid MASTER_ADDR",
    "direct -- measure": "Unknown command",
    "direct -- benchmark gemm --size 4": "Unknown arguments",
    "direct -- benchmark gemm": "Distributed not initialized",
    "direct -- preflight": "Default process group has not been initialized",
    "direct --env GPUS_PER_NODE=3 -- preflight": "LOCAL_WORLD_SIZE % num_procs",
    _TRAIN.replace("MI300X", "MI350X"): "FileNotFoundError",
    f"{_TRAIN} --model.hf_assets_path /tmp": "HF_TOKEN not set",
}

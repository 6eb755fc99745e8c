"""A stand-in for `primus-cli direct` that refuses what v26.4.0 does. It trains small_model.py, and invents rates."""

import os
import re
import sys
import time
from pathlib import Path

import upstream

ROOT = Path(__file__).resolve().parents[1]


def refuse(message, status=2):
    print(f"[ERROR] {message}", file=sys.stderr, flush=True)
    sys.exit(status)


def take(words, known):
    """The leading options, and the rest."""
    options = []
    while words and words[0] in known:
        count = known[words[0]]
        if len(words) <= count:
            refuse(f"{words[0]} requires a value")
        options.append((words[0], words[count] if count else True))
        words = words[count + 1 :]
    return options, words


def execute(argv):
    print(f"[INFO] Executing: {' '.join(argv)}", flush=True)
    os.execvp(argv[0], argv)


def check(place):
    if not all(place[name].isdigit() for name in ("NNODES", "NODE_RANK", "GPUS_PER_NODE", "MASTER_PORT")):
        refuse("NNODES, NODE_RANK, GPUS_PER_NODE and MASTER_PORT must be integers", 1)
    if int(place["NODE_RANK"]) >= int(place["NNODES"]):
        refuse("Invalid NODE_RANK: must be less than NNODES", 1)
    for name, (least, most) in upstream.RANGES.items():
        if not least <= int(place[name]) <= most:
            refuse(f"Invalid {name}: must be between {least} and {most}", 1)
    if not re.fullmatch(upstream.ADDRESS, place["MASTER_ADDR"]):
        refuse("Invalid MASTER_ADDR: contains invalid characters", 1)


def direct(words):
    options, words = take(words, upstream.DIRECT_OPTIONS)
    words = words[1:] if words[:1] == ["--"] else words
    os.environ.update(value.split("=", 1) for name, value in options if name == "--env")
    place = {name: os.environ.get(name) or value for name, value in upstream.PLACE.items()}
    check(place)
    os.environ["HIP_VISIBLE_DEVICES"] = ",".join(map(str, range(int(place["GPUS_PER_NODE"]))))
    command = next((name for name in upstream.COMMANDS if words[: len(name.split())] == name.split()), None)
    if not command:
        refuse(f"[Primus] Unknown command {words[:2]}")
    given, overrides = take(words[len(command.split()) :], upstream.COMMANDS[command])
    if overrides and command == "benchmark gemm":
        refuse(f"[Primus] Unknown arguments for 'benchmark': {' '.join(overrides)}")
    log = dict(options).get("--log_file") or "logs/log.txt"
    os.makedirs(os.path.dirname(log), exist_ok=True)
    for name in sorted(upstream.VARIABLES & set(os.environ)):
        print(f"[INFO] {name}={os.environ[name]}", flush=True)
    {"train pretrain": train, "benchmark gemm": gemm, "preflight": preflight}[command](
        dict(options + given), overrides, place, log
    )


def train(options, overrides, place, log):
    if not os.path.isfile(options.get("--config", "")):
        refuse(f"FileNotFoundError: {options.get('--config')}", 1)
    if not os.environ.get("HF_TOKEN"):
        refuse("HF_TOKEN not set. Please export HF_TOKEN before running prepare.", 1)
    tokenizer = Path(options.get("--data_path", "data"), upstream.TOKENIZER)
    if place["NODE_RANK"] == "0":
        tokenizer.parent.mkdir(parents=True, exist_ok=True)
        tokenizer.touch()
    while not tokenizer.exists():
        time.sleep(1)
    names = ("--nnodes", "--node_rank", "--nproc_per_node", "--master_addr", "--master_port")
    shape = [word for pair in zip(names, place.values()) for word in pair]
    own = [word.replace("--training.", "--") for word in overrides]
    torchrun = ["python3", "-m", "torch.distributed.run", *shape, f"{ROOT}/runner/small_model.py", *own]
    execute(["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | tee "$0"', log, *torchrun])


def table(rates):
    head = upstream.GEMM_COLUMNS.split()
    rows = [
        ["node", len(rates), rank, "0.220000", "0.14", rate, "450.00", "1365.33"] for rank, rate in enumerate(rates)
    ]
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (head, *rows)]
    return "".join([lines[0], "|" + "---|" * len(head) + "\n", *lines[1:]])


def gemm(options, _overrides, place, _log):
    has_group = "--script" in options and "init_process_group" in Path(options["--script"]).read_text()
    if place["GPUS_PER_NODE"] == place["NNODES"] == "1" and not has_group:
        refuse("RuntimeError: Distributed not initialized, cannot determine rank.", 1)
    text = table(["612.50"] * int(place["GPUS_PER_NODE"]))
    if options.get("--output-file") == "-":
        print(text, end="")
    else:
        Path(options.get("--output-file", "gemm_report.md")).write_text(text)


def preflight(options, _overrides, place, _log):
    timed = not {"--host", "--gpu", "--network"} & set(options)
    if timed and place["GPUS_PER_NODE"] == place["NNODES"] == "1":
        refuse("ValueError: Default process group has not been initialized", 1)
    if timed and int(place["GPUS_PER_NODE"]) % 8:
        refuse("AssertionError: assert LOCAL_WORLD_SIZE % num_procs == 0", 1)
    if os.path.exists("break-preflight"):
        refuse("[Primus:Preflight] ERROR: Distributed Init failed")
    folder = Path(options.get("--dump-path", "output/preflight"))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "preflight_report.md").write_text("A stand-in's report.\n")


def main(words):
    options, words = take(words, upstream.GLOBAL_OPTIONS)
    if words[:1] != ["direct"]:
        refuse(f"[main] Unknown mode: {words[:1]}. Of upstream's, this stand-in has only the one that we use.")
    if not os.path.isfile(dict(options).get("--config", __file__)):
        refuse("[main] Configuration loading failed", 1)
    direct(words[1:])


if __name__ == "__main__":
    main(sys.argv[1:])

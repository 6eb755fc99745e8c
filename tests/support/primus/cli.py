"""A stand-in for primus-cli that refuses what upstream would. It trains small_model.py, and makes its GEMM rates up."""

import os
import re
import shutil
import subprocess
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


def load(path):
    if not path:
        return upstream.DEFAULT_CONFIG
    if not os.path.isfile(path):
        refuse(f"Config file not found: {path}")
    sections = re.findall(r"(?m)^([a-z_]+):\n((?:  .*\n)*)", Path(path).read_text())
    found = {name: dict(re.findall(r'(?m)^  ([a-z_-]+): "?(.*?)"?$', body)) for name, body in sections}
    assert all(set(values) <= upstream.CONFIG_KEYS[name] for name, values in found.items()), found
    return {name: {key: value for key, value in found.get(name, {}).items() if key != "debug"} for name in found}


def again(config, *words):
    return ["bash", f"{ROOT}/runner/primus-cli", *(["--config", config] if config else []), *words]


def execute(argv):
    print(f"[INFO] Executing: {' '.join(argv)}", flush=True)
    os.execvp(argv[0], argv)


def slurm(config, words):
    launcher = words.pop(0) if words[:1] in (["srun"], ["sbatch"]) else "srun"
    if "--" not in words[:-1]:
        refuse("[slurm] Missing Primus entry (container|direct)")
    own, rest = words[: words.index("--")], words[words.index("--") + 1 :]
    defaults = [f"--{name}={value}" for name, value in load(config)["slurm"].items()]
    execute([launcher, *defaults, *own, *again(config, "slurm-entry", "--", *rest)])


def slurm_entry(config, words):
    if not os.environ.get("SLURM_NODELIST"):
        refuse("[slurm-entry] SLURM_NODELIST not set. Are you running inside a Slurm job?")
    first = subprocess.check_output(["scontrol", "show", "hostnames"], text=True).split()[0]
    place = {name: os.environ.get(name, value) for name, value in {**upstream.PLACE, "MASTER_ADDR": first}.items()}
    os.environ.update(place, NNODES=os.environ["SLURM_NNODES"], NODE_RANK=os.environ["SLURM_NODEID"])
    words = words[1:]
    mode = words.pop(0) if words[0] in ("container", "direct") else "container"
    given = [word for name in upstream.PLACE for word in ("--env", f"{name}={os.environ[name]}")]
    (container if mode == "container" else direct)(config, given + words)


def container(config, words):
    options = {name: list(values) for name, values in load(config)["container"].items()}
    while words and words[0].startswith("--") and words[0] != "--":
        name, has_value = words.pop(0)[2:], words and not words[0].startswith("--")
        options.setdefault(name, []).append(words.pop(0) if has_value else True)
    words = words[1:] if words[:1] == ["--"] else words
    if not options.get("image") or not words:
        refuse("[container] Missing required parameter: --image, or Primus commands after '--'", 1)
    if not options.get("device") or not all(map(os.path.exists, options["device"])):
        refuse("[container] No GPU devices configured, or device validation failed", 1)
    image = os.environ.get("DOCKER_IMAGE") or options["image"][-1]
    names = [*options.get("env", ()), *(name for name in os.environ if name.startswith(upstream.PASSED_PREFIXES))]
    pairs = [
        name if "=" in name else f"{name}={os.environ[name]}" for name in names if "=" in name or name in os.environ
    ]
    flags = ["-v", f"{ROOT}:{ROOT}"]
    for name, values in options.items():
        for value in () if name == "image" else values if name in upstream.CUMULATIVE else values[-1:]:
            flags += [f"--{name}"] if value is True else [f"--{name}", value]
    inner = again(config, "direct", *(word for pair in pairs for word in ("--env", pair)), *words)
    engine = "docker" if shutil.which("docker") else "podman"
    execute([engine, "run", "--rm", *flags, image, "/bin/bash", "-c", f'cd {ROOT} && "$@" 2>&1', "bash", *inner])


def direct(config, words):
    options, words = take(words, upstream.DIRECT_OPTIONS)
    words = words[1:] if words[:1] == ["--"] else words
    os.environ.update(value.split("=", 1) for name, value in options if name == "--env")
    place = {name: os.environ.get(name, value) for name, value in upstream.PLACE.items()}
    if not all(place[name].isdigit() for name in ("NNODES", "NODE_RANK", "MASTER_PORT")):
        refuse("[direct] NNODES, NODE_RANK and MASTER_PORT must be integers", 1)
    if int(place["NODE_RANK"]) >= int(place["NNODES"]):
        refuse("[direct] NODE_RANK must be < NNODES", 1)
    command = next((name for name in upstream.COMMANDS if words[: len(name.split())] == name.split()), None)
    if not command:
        refuse(f"primus: error: invalid choice: {words[:2]}")
    given, overrides = take(words[len(command.split()) :], upstream.COMMANDS[command])
    if overrides and command != "train pretrain":
        refuse(f"primus: error: unrecognized arguments: {' '.join(overrides)}")
    log = dict(options).get("--log_file") or load(config)["direct"].get("log_file") or "logs/log.txt"
    os.makedirs(os.path.dirname(log), exist_ok=True)
    for name in sorted(upstream.VARIABLES & set(os.environ)):
        print(f"[INFO] {name}={os.environ[name]}", flush=True)
    {"train pretrain": train, "benchmark gemm": gemm, "preflight": preflight}[command](
        dict(given), overrides, place, log
    )


def train(options, overrides, place, log):
    if not os.path.isfile(options.get("--config", "")):
        refuse(f"EXP file not found: {options.get('--config')}", 1)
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
        [
            "node",
            len(rates),
            rank,
            4096,
            4096,
            4096,
            0,
            0,
            "torch.bfloat16",
            "0.220000",
            "0.14",
            rate,
            "450.00",
            "1365.33",
        ]
        for rank, rate in enumerate(rates)
    ]
    lines = [f"| {' | '.join(map(str, row))} |\n" for row in (head, *rows)]
    return "".join([lines[0], "|" + "---|" * len(head) + "\n", *lines[1:]])


def gemm(options, _overrides, place, _log):
    text = table(["612.50"] * int(place["GPUS_PER_NODE"]))
    if options.get("--output-file") == "-":
        print(text, end="")
    else:
        Path(options.get("--output-file", "gemm_report.md")).write_text(text)


def preflight(options, _overrides, _place, _log):
    if os.path.exists("break-preflight"):
        refuse("[Primus:Preflight] ERROR: Distributed Init failed")
    folder = Path(options.get("--dump-path", "output/preflight"))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "preflight_report.md").write_text("A stand-in's report.\n")


def main(words):
    options, words = take(words, upstream.GLOBAL_OPTIONS)
    if not words or words[0] not in (*upstream.MODES, "slurm-entry"):
        refuse(f"[main] Unknown global option or mode: {words[:1]}")
    mode, config = words.pop(0), dict(options).get("--config")
    load(config)
    if "--" in words:
        at = words.index("--") + 1
        words = words[:at] + [word for word in words[at:] if word != "--"]
    {"slurm": slurm, "slurm-entry": slurm_entry, "container": container, "direct": direct}[mode](config, words)


if __name__ == "__main__":
    main(sys.argv[1:])

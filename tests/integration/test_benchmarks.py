"""Each benchmark runs at its smallest size, or shows its help if it needs a GPU. Timing targets are not checked."""

import re

import pytest

from tests.support.ansible import CHECKOUT, ansible
from tests.support.captures import capture

# The arguments, and what the last line says.
SMALLEST = {
    "fabric_faults": ("--times 1 --hosts 4 --faults wrong_sums", r"wrong sums \| 1 of 1"),
    "fleet": ("--counts 1 5 --rounds 1", "times as long"),
    "large_log": ("--megabytes 0.1", "MB of the kernel: .* those of a tenth"),
    "ledger": ("--counts 1 3 --rounds 1", "status -l: .* times"),
    "native": ("--help", "of each kind"),  # it needs a GPU
    "node_check": ("--rounds 1 --tasks 1", "63 partitions, captured: .* MiB"),
    "playbooks": ("--counts 1 --only status", r"`status` \| [\d.]+ \("),
    "scale": ("--few 1 --hosts 1 --rounds 1", "site.yml again"),
    "slurm_check": ("--rounds 1", "63 partitions, captured: .* times Python's start"),
    "slurm_soak": ("--nodes 3 --jobs 20 --faults link", " 0 things wrong"),
    "slurm_steps": ("--counts 1 2 --levels quick --rounds 1", r"quick: steps \[1\] for 1 nodes and \[1\] for 2"),
    "sweep": ("--help", "--seeds"),  # it needs a GPU
    "text_scaling": ("--percent 1", "metrics.prom .* times a tenth"),
    "train_survive": ("--rounds 1 --kinds lost_gpu", "lost_gpu: 1 of 1 right"),
}
# These are slow even at their smallest. bit_flip and train_gpu are meant for a GPU.
SLOW = {
    "bit_flip": ("--device cpu", "fail  memory.pattern"),
    "engines": ("--rounds 1 --levels standard", "times as long as Podman"),
    "train_gpu": ("--device cpu --seconds 600", "s in all"),
}
# test_gpu_verify.py and test_leaf_spine.py run the last two.
TESTED_SEPARATELY = {"node_scraper", "kernels", "leaf_spine"}


def last_line(name, *arguments):
    done = ansible("python", "-m", f"tests.benchmarks.{name}", *arguments)
    assert done.returncode in (0, 1) and not re.search("Traceback|FAILED|WRONG", done.stdout), done.stdout
    return done.stdout.splitlines()[-1]


def test_every_benchmark_is_listed():
    assert {path.stem for path in CHECKOUT.glob("tests/benchmarks/[a-z]*.py")} == {*SMALLEST, *SLOW, *TESTED_SEPARATELY}


@pytest.mark.parametrize("name", [*SMALLEST, *(pytest.param(name, marks=pytest.mark.release) for name in SLOW)])
def test_the_benchmark_runs_to_its_last_line(name):
    arguments, words = {**SMALLEST, **SLOW}[name]
    if "captured" in words:
        capture("sysfs")
    assert re.search(words, last_line(name, *arguments.split()))


@pytest.mark.release  # it installs AMD's program
def test_the_comparison_with_the_node_scraper_runs():
    assert last_line("node_scraper", "--rounds", 1).startswith("Over SSH: ")

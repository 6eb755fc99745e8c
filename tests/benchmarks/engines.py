"""Time the gate in one image under Apptainer and under Podman, on two lab hosts. It needs what `make test` needs."""

import argparse
import json
import statistics
import sys
import time

from tests.lab import PODMAN, TEST_PYTHON, layers
from tests.support import apptainer, image_files

ENGINES = ("apptainer", "podman")


def prepare(node):
    apptainer.offer(node)
    node.install("--no-install-recommends", *PODMAN)
    node.write("/etc/containers/storage.conf", layers.STORAGE)
    volumes = json.dumps([f"{path}:{path}:ro" for path in TEST_PYTHON.values()])
    node.write("/etc/containers/containers.conf.d/50-torch.conf", f"[containers]\nvolumes = {volumes}\n")


def seconds(site, engine, level):
    start = time.perf_counter()
    variables = {"rocm_level": level, "validate_backend": "native", "validate_image": site.image}
    site.play("validate", rocm_container_engine=engine, **variables).passed()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--levels", nargs="+", default=["quick", "standard"])
    options, missed = parser.parse_args(), False
    with image_files.site("apptainer", apptainer.mounts(), prepare) as site:
        for engine in ENGINES:
            site.play("node", rocm_container_engine=engine).passed()
        for level in options.levels:
            rounds = [[seconds(site, engine, level) for engine in ENGINES] for _ in range(options.rounds)]
            ours, podman = map(statistics.median, zip(*rounds))
            print(f"{level}: Apptainer takes {ours / podman:.2f} times as long as Podman ({ours:.1f} s)")
            missed = missed or ours > podman
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

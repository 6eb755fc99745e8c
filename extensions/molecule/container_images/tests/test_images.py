import json
import os
from pathlib import Path

IMAGE = os.environ["LAB_IMAGE"]


def pinned():
    lock = json.loads(Path(os.environ["LAB_INVENTORY"]).with_name(".rocm-images.lock.json").read_text())
    return f"{IMAGE.rpartition(':')[0]}@{lock['images'][IMAGE]['digest']}"


def test_the_connecting_user_runs_the_locked_digest(host):
    assert host.check_output("podman run --rm --pull=never %s echo hello", pinned()) == "hello"


def test_the_tag_names_the_same_image(host):
    by_tag, by_digest = (host.check_output("podman image inspect -f {{.Id}} %s", name) for name in (IMAGE, pinned()))
    assert by_tag == by_digest


def test_other_images_and_stores_are_left_alone(host):
    assert host.run("podman image exists localhost/owner:1").succeeded == (host.backend.hostname == "used")
    with host.sudo():
        assert host.check_output("podman images --quiet") == ""

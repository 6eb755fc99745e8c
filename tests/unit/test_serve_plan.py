"""Whether a model fits, which GPUs it gets, and what the hub is asked. The GPUs are simulated."""

import json
import socket

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._system.changes import Changes
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.placement import claims
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.placement.devices import Gpu, Node
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm import (
    cache,
    fit,
    hub,
    model,
    plan,
    servers,
    unit,
)
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm.release import Release
from ansible_collections.gpuops.rocm.plugins.module_utils._workloads.vllm.switch import groups
from hypothesis import given
from hypothesis import strategies as st

from tests.support.serving import QWEN_72B, parrot
from tests.support.serving.hub import Hub

GIB = 1 << 30


def gpus(count=8, gib=288, partitions=1, busy=()):
    return [
        Gpu(n, f"0000:{n:02x}:00.0", None, "gfx950", gib and gib * GIB, [128] * partitions, [n], "job" * (n in busy))
        for n in range(count)
    ]


def server(**keys):
    return servers.parse([{"name": "a", "model": "lab/72b", "image": "a:1", **keys}], "servers", "key")[0]


def qwen(gib=135, **config):
    files = {"model.safetensors": gib * GIB}
    return model.Model("lab/72b", "main", "0" * 40, files, gib * GIB, model.shape_of({**QWEN_72B, **config}, ""))


@pytest.mark.parametrize(
    ("asked", "found", "pool", "size", "taken"),
    [
        ({}, qwen(), gpus(), 1, 1),
        ({}, qwen(), gpus(gib=64), 4, 4),
        ({}, qwen(160), gpus(gib=192), 2, 2),  # the weights alone would fit one
        ({"max_model_len": "4K"}, qwen(160), gpus(gib=192), 1, 1),
        ({"max_model_len": "auto"}, qwen(160, model_type="qwen2"), gpus(gib=192), 1, 1),
        ({}, qwen(270, torch_dtype="float32"), gpus(), 1, 1),
        ({"args": "-q fp8"}, qwen(270), gpus(), 1, 1),
        ({"args": "-q fp8"}, qwen(270, quantization_config={"bits": 8}), gpus(), 2, 2),
        ({"args": "--cpu-offload-gb=100"}, qwen(270), gpus(), 1, 1),
        ({"args": "-pp 2 --data_parallel_size=2"}, qwen(), gpus(), 1, 4),
        ({"devices": "all"}, qwen(), gpus(), 8, 8),
        ({"devices": "all"}, qwen(1, num_attention_heads=28, num_key_value_heads=4), gpus(), 4, 4),
        ({"devices": "0-2"}, qwen(1, num_attention_heads=9, num_key_value_heads=3), gpus(3), 3, 3),
        ({"tensor_parallel_size": "8"}, qwen(), gpus(), 8, 8),
        ({}, qwen(), gpus(partitions=8), 8, 1),
    ],
)
def test_the_tensor_parallel_size_and_the_gpus_fit_the_model(asked, found, pool, size, taken):
    layout = fit.lay_out(server(**asked), found, pool)
    assert (layout.size, layout.gpus) == (size, pool[:taken])
    assert bool(layout.warnings) == ("devices" in asked and taken < len(pool))


@pytest.mark.parametrize(
    ("asked", "found", "pool", "words"),
    [
        ({"tensor_parallel_size": 3}, qwen(), gpus(), "does not divide the 64 attention heads .* one of 1, 2, 4, 8,"),
        ({"tensor_parallel_size": 6}, qwen(num_attention_heads=48), gpus(), "and 8 KV heads"),
        ({"tensor_parallel_size": 4}, qwen(), gpus(2), "may use GPUs 0-1, and needs 4"),
        ({"tensor_parallel_size": 1}, qwen(), gpus(gib=64), "take 135.0 GiB of each GPU, and 57.6 GiB is available"),
        ({}, qwen(), gpus(2, gib=24), "does not fit. At the tensor-parallel size 2"),
        ({}, qwen(165, model_type="qwen2"), gpus(1, 192), "32768 tokens. On GPU 0, one takes 10.0 GiB .* leave 7.8"),
        ({}, qwen(), [], "may use no GPU, and needs 1"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(asked, found, pool, words):
    with pytest.raises(InputError, match=words):
        fit.lay_out(server(**asked), found, pool)


def test_an_estimated_or_unknown_fit_only_warns():
    assert "about 10.0 GiB of each GPU" in fit.lay_out(server(), qwen(165), gpus(1, 192)).warnings[0]
    assert "fits is unknown" in fit.lay_out(server(), qwen(), gpus(1, None)).warnings[0]
    headless = qwen(num_attention_heads=None, num_key_value_heads=None)
    assert "divides them is unknown" in fit.lay_out(server(devices="all"), headless, gpus()).warnings[0]


@given(st.integers(1, 16), st.integers(1, 8), st.integers(1, 8), st.integers(1, 2000), st.sampled_from([None, "all"]))
def test_a_chosen_size_is_one_that_vllm_accepts(kv_heads, group, count, gib, devices):
    found = qwen(gib, num_attention_heads=kv_heads * group, num_key_value_heads=kv_heads)
    try:
        size = fit.lay_out(server(devices=devices), found, gpus(count)).size
    except InputError as error:
        assert "does not fit" in str(error) and gib > 259
    else:
        assert kv_heads * group % size == 0 and max(size, kv_heads) % min(size, kv_heads) == 0
        assert size <= count and gib / size < 288 * 0.9


def test_the_shape_is_read_from_configs_of_other_model_families():
    assert model.shape_of({"n_head": 12, "n_embd": 768, "n_layer": 6, "n_positions": 1024}, "")[:4] == (
        12, 12, 1024, 6 * 128,
    )  # fmt: skip
    latent = {**QWEN_72B, "num_key_value_heads": 64, "kv_lora_rank": 512, "qk_rope_head_dim": 64}
    assert model.shape_of({"text_config": latent}, "")[:4] == (64, 1, 32768, 80 * 576)
    mixed = {**QWEN_72B, "layer_types": ["sliding_attention", "full_attention"] * 40}
    assert model.shape_of(mixed, "").cache_per_head == 40 * 256


def test_only_one_copy_of_the_weights_is_needed():
    others = ("consolidated.safetensors", "pytorch_model.bin", "original/a.pth", "onnx/config.json", "a.gguf", "../a")
    wanted = {"config.json": 1, "tokenizer.model": 2, "model-1.safetensors": 10, "model-2.safetensors": 20}
    assert model.needed({**wanted, **dict.fromkeys(others, 500)}, "") == (wanted, 30)
    with pytest.raises(InputError, match="GGUF files"):
        model.needed({"config.json": 1, "a.gguf": 5}, "")


@pytest.fixture(scope="module")
def lab_hub():
    with Hub() as found:
        files = {**{f"{n}.txt": "x" for n in range(9)}, **parrot(), "model.safetensors": 135 * GIB}
        found.add("lab/72b", files)
        found.add("lab/gated", files, token="hf_right")
        found.add("lab/two", {**parrot(), "model.safetensors": 7, "consolidated.safetensors": 9})
        yield found


def test_a_models_size_is_read_from_a_paged_listing_without_downloading_weights(lab_hub):
    found = model.from_hub(hub.Hub(lab_hub.url, None), "lab/72b", "main")
    assert (len(found.files), found.weight_bytes, found.commit) == (11, 135 * GIB, lab_hub.commit("lab/72b"))
    assert [path for path, _token in lab_hub.requests if "safetensors" in path] == []


@pytest.mark.parametrize(
    ("name", "revision", "token", "words"),
    [
        ("lab/gated", "main", None, "is gated. .* Set vllm_hf_token"),
        ("lab/gated", "main", "hf_wrong", "is gated. .* token is valid"),
        ("lab/typo", "main", None, "has no lab/typo at main"),
        ("lab/72b", "v9", None, "has no lab/72b at v9"),
    ],
)
def test_the_hubs_refusals_name_the_fix(lab_hub, name, revision, token, words):
    with pytest.raises(InputError, match=words):
        model.from_hub(hub.Hub(lab_hub.url, token), name, revision)


def test_the_token_follows_a_redirect_only_within_the_hub(lab_hub):
    with Hub() as other:
        other.add("lab/72b", parrot())
        lab_hub.moved.update({"lab/renamed": "/api/models/lab/72b", "lab/away": f"{other.url}/api/models/lab/72b"})
        hub.Hub(lab_hub.url, "hf_right").commit("lab/renamed", "main")
        assert lab_hub.requests[-1] == ("/api/models/lab/72b/revision/main", "Bearer hf_right")
        hub.Hub(lab_hub.url, "hf_right").commit("lab/away", "main")
        assert [token for _path, token in other.requests] == [None]


@pytest.fixture
def port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def test_an_unreachable_hub_is_reported(port, monkeypatch):
    monkeypatch.setattr(hub, "PAUSES_S", (0,))
    with pytest.raises(InputError, match="cannot be reached from the node"):
        hub.Hub(f"http://127.0.0.1:{port.getsockname()[1]}", None).commit("lab/72b", "main")


def test_the_disk_check_counts_only_missing_files_and_each_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "free_bytes", lambda _path: 140 * GIB)
    cache.check_room(str(tmp_path), [qwen(), qwen()])
    with pytest.raises(InputError, match=r"takes 139.0 GiB, .* has 140.0 GiB free"):
        cache.check_room(str(tmp_path), [qwen(139)])
    held = tmp_path / cache.snapshot(".", qwen()) / "model.safetensors"
    held.parent.mkdir(parents=True)
    held.write_text("whole")
    monkeypatch.setattr(cache, "free_bytes", lambda _path: 0)
    cache.check_room(str(tmp_path), [qwen()._replace(files={"model.safetensors": 5})])


def test_the_data_drive_is_slash_data_or_the_largest_writable_local_drive():
    sizes = {"/": 100, "/boot": 900, "/var/lib/docker": 900, "/mnt/small": 50, "/raid": 500, "/nfs": 900, "/ro": 900}
    kinds = {"/nfs": "nfs4 rw", "/ro": "xfs ro"}
    rows = [f"disk {path} {kinds.get(path, 'xfs rw,noatime')} 0 0" for path in sizes]
    assert cache.data_drive("\n".join(rows), sizes.get) == "/raid"
    assert cache.data_drive("\n".join(rows[:4]), sizes.get) is None
    assert cache.data_drive("\n".join([*rows, "disk /data ext4 rw 0 0"]), sizes.get) == "/data"


def test_a_model_folder_of_symlinks_is_mounted_with_their_targets(tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name, text in parrot().items():
        (tmp_path / name).write_text("\ufeff" + text)
        (tmp_path / "snapshot" / name).symlink_to(f"../{name}")
    found = model.from_folder(f"{tmp_path}/snapshot")
    assert unit._volumes(server(), found, "/data/hf") == ["/data/hf:/data/hf:rw", f"{tmp_path}:{tmp_path}:ro"]


@pytest.fixture
def place(lab_hub, tmp_path, monkeypatch):
    """Plans servers on a node whose records are in tmp_path, and returns each server's GPUs."""
    monkeypatch.setattr(claims, "FOLDER", tmp_path)
    monkeypatch.setattr(unit, "UNITS", tmp_path)

    def make(*asked, working=(), busy=()):
        listed = []
        for keys in asked:
            with socket.create_server(("127.0.0.1", 0)) as free:
                listed.append(server(**{"port": free.getsockname()[1], **keys}))
        found = plan.make(
            listed, {each.name: each for each in working}, Node(gpus(busy=busy)), hub.Hub(lab_hub.url, None)
        )
        return [[gpu.number for gpu in each.layout.gpus] for each in found]

    return make


def release(name, numbers, port=1, text="old"):
    claim = claims.Claim(f"vllm.{name}", f"the server {name}", [gpus()[n].bdf for n in numbers], memory=0.9)
    return Release(name, text, None, "127.0.0.1", port, "", 1, "/data/hf", qwen(), claim)


@pytest.mark.parametrize(
    ("args", "weights"),
    [
        ("--tokenizer_mode mistral --config_format mistral --load_format mistral", "consolidated.safetensors"),
        ("--config-format=mistral", "consolidated.safetensors"),
        ("--config-format=mistral --load-format=safetensors", "model.safetensors"),
        ("--tokenizer-mode mistral", "model.safetensors"),
    ],
)
@pytest.mark.parametrize("before", [None, "mistral"])
def test_the_weights_are_those_that_the_flags_will_load(lab_hub, args, weights, before):
    source = hub.Hub(lab_hub.url, None)
    running = release("a", [0])._replace(model=model.from_hub(source, "lab/two", "main", before))
    for working in ({}, {"a": running}):
        lab_hub.requests.clear()
        found = plan._model(server(model="lab/two", args=args), working, source)
        assert ([name for name in found.files if name.endswith(".safetensors")], found.revision) == ([weights], "main")
    assert not [path for path, _token in lab_hub.requests if path.endswith("/main")]  # a running one keeps its commit


def test_weights_that_the_flags_need_and_the_model_lacks_are_refused(lab_hub):
    with pytest.raises(InputError, match="lab/72b has no weights in the format mistral"):
        plan._model(server(args="--load-format mistral"), {}, hub.Hub(lab_hub.url, None))


def test_two_formats_of_one_model_are_two_downloads(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "free_bytes", lambda _path: 140 * GIB)
    with pytest.raises(InputError, match=r"takes 270.0 GiB"):
        cache.check_room(str(tmp_path), [qwen(), qwen()._replace(files={"consolidated.safetensors": 135 * GIB})])


def test_a_server_avoids_claimed_and_busy_gpus_and_keeps_its_own(place):
    claims.save(Changes(False), claims.Claim("pytorch.ops.w", "the workspace w", [gpus()[0].bdf]))
    claims.save(Changes(False), claims.Claim("pytorch.ops.default", "", [gpu.bdf for gpu in gpus()], share=True))
    assert place({"name": "new"}, busy=[1]) == [[2]]
    assert place({"name": "new"}, {"name": "old"}, working=[release("old", [1])]) == [[2], [1]]
    assert place({"name": "old"}, working=[release("old", [6])], busy=[6]) == [[6]]
    with pytest.raises(InputError, match=r"may use no GPU \(the workspace w has GPU 0; job has GPUs 1-7\)"):
        place({}, busy=range(1, 8))
    with pytest.raises(InputError, match="The server a and the workspace w would both have GPU 0"):
        place({"devices": "0-1"})
    with pytest.raises(InputError, match="GPU 3, which is in use by job"):
        place({"devices": 3}, busy=[3])


def test_sharing_must_be_asked_for_and_leave_room(place):
    half = {"devices": "0-1", "gpu_memory_utilization": 0.45}
    assert place(half, {**half, "name": "b", "share": "yes"}) == [[0, 1], [0, 1]]
    with pytest.raises(InputError, match="would both have GPUs 0-1"):
        place(half, {**half, "name": "b", "share": "no"})
    with pytest.raises(InputError, match="would take 135% of its memory"):
        place(half, {"name": "b", "devices": 1, "share": True})


def test_a_port_or_unit_that_belongs_to_something_else_is_refused(place, port, tmp_path):
    port.listen()
    taken = port.getsockname()[1]
    with pytest.raises(InputError, match="another program listens"):
        place({"port": taken})
    with pytest.raises(InputError, match="which the server old has"):
        place({"port": taken}, working=[release("old", [1], taken)])
    assert place({"port": taken}, working=[release("a", [1], taken)]) == [[1]]
    (tmp_path / "vllm-a.service").write_text("[Service]\n")
    with pytest.raises(InputError, match="is not from this role"):
        place({})


@pytest.mark.parametrize(("text", "words"), [("{", "is damaged"), (json.dumps({"format": 2}), "from a newer")])
def test_a_record_that_cannot_be_read_stops_the_run(place, tmp_path, text, words):
    (tmp_path / "vllm.other.json").write_text(text)
    with pytest.raises(InputError, match=words):
        place({})


def test_only_servers_that_swap_gpus_are_changed_together():
    working = {name: release(name, [n], n) for n, name in enumerate("abcd")}
    new = [release("a", [1], 0, "new"), working["d"], release("c", [2], 2, "new"), release("b", [0], 1, "new")]
    assert [[each.name for each in group] for group in groups(new, working)] == [["d"], ["c"], ["a", "b"]]

"""A bundle replays to its node's findings, keeps no secret, and is refused if it is damaged or unsafe."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
from unittest import mock

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base.errors import InputError
from ansible_collections.gpuops.rocm.plugins.module_utils._node.collect import collect
from ansible_collections.gpuops.rocm.plugins.module_utils._node.facts.node import gather
from ansible_collections.gpuops.rocm.plugins.module_utils._node.inspect import inspect
from ansible_collections.gpuops.rocm.plugins.module_utils._node.probe import bundle, reader, redact
from ansible_collections.gpuops.rocm.plugins.plugin_utils._diagnose.sources import diagnose

from tests.sim import write_node
from tests.support.captures import capture, unpack
from tests.support.fleet import blamed, settings
from tests.support.nodes import ROOMY, check, named

FAULTS = ["gpu_busy", "bridge_x4", "acs_on", "log_timeout", "gid_index_wrong", "memlock_slurmd", "ras_uncorrectable"]
SETTINGS = {"expect": {"gpus": 4}, "users": ["alice"]}


def bundled(root, dest, **arguments):
    with mock.patch("os.statvfs", return_value=ROOMY):
        return collect({"root": str(root), "dest": str(dest), "timeout": 20, "mask": False, **arguments}, False)["path"]


def everything_in(path):
    with tarfile.open(path) as archive:
        return "\n".join(f"{member.name}\n{archive.extractfile(member).read().decode()}" for member in archive)


def extract(path, dest):
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(dest)
    return dest


def archive_of(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for member in members:
            archive.addfile(member, io.BytesIO(bytes(member.size)))
    return str(path)


def test_a_bundle_replays_its_nodes_findings_packed_or_unpacked(tmp_path):
    root = write_node(tmp_path / "node", "mi355x_roce", FAULTS)
    live, path = check(root, **SETTINGS), bundled(root, tmp_path, **SETTINGS)
    assert len(named(live)) == 8
    assert inspect({"bundle": path})["findings"] == live["findings"]
    folder = extract(path, tmp_path / "unpacked")
    assert inspect({"root": str(folder)})["findings"] == live["findings"]
    assert gather(str(folder))["gpus"] == live["facts"]["gpus"]
    assert "ring gfx_0.0.0 timeout" in (folder / "kernel.log").read_text()
    assert json.loads((folder / "versions.json").read_text())["driver"] == "6.16.13"
    assert os.stat(path).st_mode & 0o077 == 0


@pytest.mark.parametrize("mask", [False, True])
@pytest.mark.parametrize(("more", "found"), [([], [("host.ipc", "warn")]), (["logind_keeps_ipc"], [])])
def test_a_bundle_keeps_loginds_settings(tmp_path, more, found, mask):
    root = write_node(tmp_path / "node", "mi300x_single", ["slurmd_running", "logind_running", *more])
    assert named(inspect({"bundle": bundled(root, tmp_path, mask=mask)})) == found


@pytest.mark.slow
def test_a_bundle_keeps_readings_that_need_a_wait_or_root(tmp_path):
    with mock.patch.object(reader, "STEADY_S", 0.05):
        path = bundled(write_node(tmp_path / "node", faults=["vram_stranded", "fatal_flag"]), tmp_path / "b.tar.gz")
    assert named(inspect({"bundle": str(path)})) == [("gpu.idle", "fail"), ("pcie.errors", "fail")]


def test_a_masked_bundle_of_a_real_capture_gives_the_same_findings(tmp_path):
    root = unpack("kfd-mi300x-cpx", tmp_path / "node")
    assert inspect({"bundle": bundled(root, tmp_path, mask=True)})["findings"] == check(root)["findings"]


def test_a_bundle_holds_no_secret(tmp_path, monkeypatch):
    root = write_node(tmp_path / "node", faults=["gpu_busy", "memlock_docker", "log_unreadable"])
    monkeypatch.setenv("HF_TOKEN", "SECRET0")
    (root / "etc/docker").mkdir()
    (root / "var/log").mkdir(parents=True)
    for name, text in {
        "etc/environment": "HF_TOKEN=SECRET1\nNCCL_IB_HCA=mlx5",
        "etc/docker/daemon.json": '{"proxies": {"http-proxy": "http://u:SECRET2@proxy"}}',
        "proc/4242/cmdline": "python3\0--api-key\0SECRET3",
        "proc/cmdline": "ro iommu=pt ds=nocloud;s=https://u:SECRET4@boot/?sig=SECRET5 rd.iscsi.password=SECRET6",
        "proc/mounts": "//nas/x /mnt cifs rw,username=SECRET7 0 0\n",
        "var/log/syslog": "Dec 25 01:00:00 h a[1]: SECRET8\nDec 25 01:00:01 h kernel: x: hf_SECRET9aaaaaaaaaaaaaaaa\n",
    }.items():
        (root / name).write_text(text)
    text = everything_in(bundled(root, tmp_path))
    assert "SECRET" not in text
    assert all(kept in text for kept in ("NCCL_IB_HCA", "iommu=pt", "kernel: x"))
    assert "SECRET" not in str(check(root))


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer SECRETSECRET",
        '{"auth_token": "SECRET two"}',
        "vllm serve --api-key SECRET",
        "AWS_SECRET_ACCESS_KEY='SECRET'",
        "password: SECRET",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nSECRET\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
def test_secrets_are_removed(text):
    assert "SECRET" not in redact.without_secrets(text).replace("AWS_SECRET", "")


@pytest.mark.parametrize("name", ["rocm-smi/mi300x-all.txt", "rocminfo/mi300x.txt", "amd-smi/mi300a-static.txt"])
def test_real_tool_output_loses_only_its_serials(name):
    text = capture(name).read_text()
    assert redact.without_secrets(text) == text
    masked = redact.Mask([], []).text(text)
    changed = [old.lower() for old, new in zip(text.splitlines(), masked.splitlines()) if old != new]
    assert changed
    assert all(any(word in line for word in ("serial", "unique id", "uuid", "guid")) for line in changed), changed


def test_masking_hides_the_site_and_keeps_the_findings(tmp_path):
    root = write_node(tmp_path / "node", "mi355x_roce", FAULTS)
    (root / "etc/hostname").write_text("gpu-17.acme.example\n")
    with (root / "var/log/kern.log").open("a") as log:
        log.write("[9.0] gpu-17 nfs: 198.51.100.7 2a01:4f8::77 a0:88:c2:5b:03:ec node-x DMI serial: CZJ12345\n")
    path = bundled(root, tmp_path, mask=True, host_names=["node-x"], **SETTINGS)
    text = everything_in(path) + path
    private = ["gpu-17", "acme", "node-x", "198.51", "2a01", "c2:5b", "c2ff", "c000:02", "010200C0", "69241200", "CZJ1"]
    assert [word for word in [*private, "11806858168547542311"] if word in text] == []
    assert inspect({"bundle": path})["findings"] == check(root, **SETTINGS)["findings"]


def test_a_bundle_never_overwrites_a_file_that_is_not_a_bundle(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="is not a support bundle"):
        bundled(write_node(tmp_path / "node", "radeon"), tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


def member(name, **values):
    info = tarfile.TarInfo(name)
    for key, value in values.items():
        setattr(info, key, value)
    return info


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([member("../outside")], "leaves its folder"),
        ([member("/etc/passwd")], "leaves its folder"),
        ([member("sys", type=tarfile.SYMTYPE, linkname="/sys")], "not a plain file"),
        ([member("notes.txt")], "not a support bundle"),
        ([member(bundle.INDEX, size=9)], "damaged"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, members, words):
    with pytest.raises(InputError, match=words):
        bundle.load(archive_of(tmp_path / "b.tar.gz", members))


def test_a_bundle_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "b.tar.gz").write_bytes(gzip.compress(member("big", size=bundle.MAX_BYTES + 1).tobuf()))
    with pytest.raises(InputError, match="at most 512 MiB"):
        bundle.load(str(tmp_path / "b.tar.gz"))


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format": 2}, "Upgrade gpuops.rocm"), ({"answers": {"listing sys/bus/pci/devices": 5}}, "damaged")],
)
def test_a_newer_or_damaged_index_is_refused(tmp_path, change, words):
    folder = extract(bundled(write_node(tmp_path / "node", "radeon"), tmp_path), tmp_path / "unpacked")
    (folder / bundle.INDEX).write_text(json.dumps({**json.loads((folder / bundle.INDEX).read_text()), **change}))
    with pytest.raises(InputError, match=words):
        inspect({"bundle": str(folder)})


def test_a_cut_off_download_is_refused(tmp_path):
    path = bundled(write_node(tmp_path / "node", "radeon"), tmp_path)
    os.truncate(path, os.path.getsize(path) // 2)
    with pytest.raises(InputError, match="Collect it again"):
        diagnose([path], None, settings())


def test_diagnose_compares_bundles_and_reads_logs(tmp_path):
    inbox = tmp_path / "inbox/today"
    inbox.mkdir(parents=True)
    for name, faults in {"a": [], "b": ["driver_inbox"], "c": []}.items():
        bundled(write_node(tmp_path / name, "radeon", faults), inbox, name=name)
    line = "[5.0] amdgpu 0000:03:00.0: amdgpu: GPU reset begin!\r\n"
    (inbox / "dmesg.txt").write_bytes(line.encode("utf-16"))
    (inbox / "kern.log.2.gz").write_bytes(gzip.compress(line.encode()))
    made, headline = diagnose([str(inbox.parent)], None, settings())
    assert list(blamed(made, "fleet.drift")) == ["b"]
    assert list(blamed(made, "kernel.log")) == ["dmesg.txt", "kern.log.2.gz"]
    assert headline.startswith("Read 3 bundles. dmesg.txt holds kernel log output.")


@pytest.mark.parametrize(("paths", "words"), [([], "nothing to diagnose"), (["/no/such"], "no such file")])
def test_diagnose_needs_something_to_read(paths, words):
    with pytest.raises(InputError, match=words):
        diagnose(paths, None, settings())


def test_a_bundle_with_one_flipped_bit_is_refused(tmp_path):
    with gzip.open(bundled(write_node(tmp_path / "node", "radeon"), tmp_path / "good.tar.gz")) as stream:
        stored = bytearray(gzip.compress(stream.read(), compresslevel=0))
    stored[stored.index(b"16.0 GT/s")] ^= 1
    (tmp_path / "flipped.tar.gz").write_bytes(stored)
    with pytest.raises(InputError, match=r"flipped.tar.gz is not a readable support bundle \(CRC"):
        diagnose([str(tmp_path)], None, settings())


def test_a_stray_file_in_a_folder_is_skipped_and_named(tmp_path):
    (tmp_path / "out").mkdir()
    bundled(write_node(tmp_path / "node", "radeon"), tmp_path / "out/a.tar.gz")
    (tmp_path / "out/notes.txt").write_text("Dear support, it is slow.")
    report, said = diagnose([str(tmp_path / "out")], None, settings())
    assert (len(report["hosts"]), said) == (
        1,
        "Read 1 bundle. Skipped, as neither a bundle nor a known log: notes.txt.",
    )
    report, said = diagnose([str(tmp_path / "out/notes.txt")], None, settings())
    assert (report["verdict"], said) == ("unknown", "notes.txt holds no known error.")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, bz2.compress])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_long_log_is_read_whole_however_it_is_saved(tmp_path, pack, codec):
    steps = "INFO a line of no interest, which is here to fill more than one block\r\n" * 20_000
    (tmp_path / "log").write_bytes(pack(f"{steps}[rank3]: KeyError: 'é'\r\n{steps}".encode(codec)))
    report, _said = diagnose([str(tmp_path / "log")], None, settings())
    assert [(f["observed"], f["where"]) for f in report["hosts"]["log"]["findings"]] == [
        ("KeyError: 'é'", {"rank": "3"})
    ]


def test_a_compressed_log_that_is_cut_off_says_so(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"step=1 loss=2\n" * 9000)[:-9])
    with pytest.raises(InputError, match=r"log\.gz cannot be read: it is damaged or cut off"):
        diagnose([str(tmp_path / "log.gz")], None, settings())


@pytest.mark.parametrize("mask", [False, True])
def test_error_records_and_the_bmcs_log_are_bundled_and_their_serials_masked(tmp_path, monkeypatch, mask):
    """Bundles `/`, because commands run only for the real root. test_real_tools.py has the real amd-smi."""
    programs = {
        "amd-smi": """echo '{"asic_serial": "0xE3AA1B2C"}'; [ "$5" != --folder ] || echo record > "$6/fatal-1.cper" """,
        "ipmitool": "echo '1 | 12/01/2026 | Memory | Uncorrectable ECC | Asserted'",
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    text = everything_in(bundled("/", tmp_path / "a.tar.gz", mask=mask))
    assert "commands/ipmitool-sel-list-last-500.txt\n1 | 12/01/2026 | Memory" in text
    assert ["cper/fatal-1.cper\nrecord" in text, "0xE3AA1B2C" in text] == [not mask] * 2

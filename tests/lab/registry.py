"""Push images made from the lab's tree to its registry."""

import gzip
import hashlib
import io
import json
import platform
import tarfile
import urllib.request
from pathlib import Path

from .system import PATH
from .tree import BUILD

OCI = "application/vnd.oci.image"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _tree_layer():
    return (BUILD / "image.tar.gz").read_bytes(), (BUILD / "image.digest").read_text()


def _files_layer(files):
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for path, text in files.items():
            if isinstance(text, Path):
                archive.add(text, path.lstrip("/"))
                continue
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size, entry.mode = len(text.encode()), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(plain.getvalue(), mtime=0), _digest(plain.getvalue())


class Registry:
    """Debian's docker-registry. ``address`` is the same on the machine and on every host."""

    def __init__(self, port):
        self.address = f"127.0.0.1:{port}"

    def push(self, name, files=None, tree=True):
        """Push ``REPOSITORY:TAG`` and return its digest. ``files`` go on top of the tree.

        Each is a path in the image, with the text of a program, or the ``Path`` of a file or folder to copy.
        """
        repository, tag = name.split(":")
        base = f"http://{self.address}/v2/{repository}"
        layers = ([_tree_layer()] if tree else []) + ([_files_layer(files)] if files else [])
        config = {
            "os": "linux",
            "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
            "config": {"Env": [f"PATH={PATH}"], "Cmd": ["/bin/bash"]},
            "rootfs": {"type": "layers", "diff_ids": [plain for _packed, plain in layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{OCI}.manifest.v1+json",
            "config": _upload(base, json.dumps(config).encode(), "config.v1+json"),
            "layers": [_upload(base, packed, "layer.v1.tar+gzip") for packed, _plain in layers],
        }
        answer = _send("PUT", f"{base}/manifests/{tag}", json.dumps(manifest).encode(), manifest["mediaType"])
        return answer["Docker-Content-Digest"]


def _upload(base, data, kind):
    place = _send("POST", f"{base}/blobs/uploads/")["Location"]
    _send("PUT", f"{place}&digest={_digest(data)}", data)
    return {"mediaType": f"{OCI}.{kind}", "digest": _digest(data), "size": len(data)}


def _send(method, url, data=b"", kind="application/octet-stream"):
    with _direct.open(urllib.request.Request(url, data, {"Content-Type": kind}, method=method), timeout=120) as answer:
        return answer.headers

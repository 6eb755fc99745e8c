"""Debian's docker-registry on loopback, behind each kind of login, and a proxy that makes it fail or lag."""

import base64
import contextlib
import datetime
import http.client
import json
import socket
import subprocess
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.lab import tree

USER, PASSWORD = "ada", "c0rrect:h0rse battery"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_BCRYPT = "$2b$04$Zm0PZIRKs3YdLHH.p.7ZEOyhIJ1BTt5dUGV0UT5kFKiZvNOy8YgyG"


def login(port, password=PASSWORD):
    return {"registry": f"127.0.0.1:{port}", "username": USER, "password": password}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def request(port, method, path, body=None, headers=()):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response.status, dict(response.getheaders()), response.read()


class Handler(BaseHTTPRequestHandler):
    """Answers with what ``server.answer(handler)`` returns: the status, the headers and the body."""

    def do_GET(self):
        status, headers, body = self.server.answer(self)
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_POST = do_GET

    def handle(self):
        if self.connection.recv(1, socket.MSG_PEEK) != b"\x16":  # hang up on a client that tries TLS first
            super().handle()

    def log_message(self, *_arguments):
        pass


@contextlib.contextmanager
def serving(server, answer):
    server.answer, server.daemon_threads = answer, True
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


class Registries(contextlib.ExitStack):
    """Servers over one storage, so that what is pushed to ``open`` is in each. Every method returns a port."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._key = rsa.generate_private_key(65537, 2048)
        self._certificate = _self_signed(self._key)
        self.authority = folder / "ca.crt"
        self.authority.write_bytes(self._certificate.public_bytes(serialization.Encoding.PEM))
        tree.ensure()

    def open(self, http=(), **settings):
        port = free_port()
        storage = {"filesystem": {"rootdirectory": str(self.folder / "storage")}}
        config = {"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}", **dict(http)}, **settings}
        (self.folder / f"{port}.yml").write_text(json.dumps(config))
        argv = [tree.BUILD / "tools/usr/bin/docker-registry", "serve", self.folder / f"{port}.yml"]
        process = self.enter_context(subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.callback(process.kill)
        for _ in range(1200):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                return port
            time.sleep(0.05)
        raise TimeoutError("The registry did not start.")

    def basic(self):
        (self.folder / "htpasswd").write_text(f"{USER}:{_BCRYPT}\n")
        return self.open(auth={"htpasswd": {"realm": "test", "path": str(self.folder / "htpasswd")}})

    def bearer(self, **http):
        """As on Docker Hub: anyone gets a token for ``public/``, and only the user for the rest."""
        self.token_port = self._serve(self._grant)
        realm = f"http://127.0.0.1:{self.token_port}/token"
        token = {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": str(self.authority)}
        return self.open(http, auth={"token": token})

    def tls(self):
        """The settings of ``http`` for a certificate that ``authority`` vouches for."""
        plain = serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        (self.folder / "tls.key").write_bytes(self._key.private_bytes(serialization.Encoding.PEM, *plain))
        return {"tls": {"certificate": str(self.authority), "key": str(self.folder / "tls.key")}}

    def front(self, port, meddle):
        """A proxy for ``port``. ``meddle(path)`` sees each request first, and may wait or return its own answer."""

        def answer(handler):
            headers = {name: ", ".join(handler.headers.get_all(name)) for name in handler.headers}
            return meddle(handler.path) or request(port, handler.command, handler.path, None, headers)

        return self._serve(answer)

    def _serve(self, answer):
        return self.enter_context(serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler), answer)).server_port

    def _grant(self, handler):
        given = handler.headers.get("Authorization")
        if given not in (None, f"Basic {BASIC}"):
            return 401, {}, b""
        scopes = urllib.parse.parse_qs(urllib.parse.urlsplit(handler.path).query).get("scope", [])
        names = [scope.split(":")[1] for scope in scopes if given or scope.startswith("repository:public/")]
        access = [{"type": "repository", "name": name, "actions": ["pull"]} for name in names]
        chain = [base64.b64encode(self._certificate.public_bytes(serialization.Encoding.DER)).decode()]
        parts = ({"alg": "RS256", "x5c": chain}, {"iss": "test", "aud": "test", "exp": 2**32, "access": access})
        signed = b".".join(_unpadded(json.dumps(part).encode()) for part in parts)
        token = signed + b"." + _unpadded(self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
        return 200, {"Content-Type": "application/json"}, json.dumps({"token": token.decode()}).encode()


def _unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _self_signed(key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )


def push_index(port, name, digests):
    """Push ``REPOSITORY:TAG`` as an index of images in that repository, by architecture. Returns its digest."""
    repository, tag = name.split(":")
    image, index = (f"application/vnd.oci.image.{kind}.v1+json" for kind in ("manifest", "index"))
    entries = [
        {
            "mediaType": image,
            "digest": digest,
            "size": len(request(port, "GET", f"/v2/{repository}/manifests/{digest}", headers={"Accept": image})[2]),
            "platform": {"os": "linux", "architecture": architecture},
        }
        for architecture, digest in digests.items()
    ]
    body = json.dumps({"schemaVersion": 2, "mediaType": index, "manifests": entries})
    answer = request(port, "PUT", f"/v2/{repository}/manifests/{tag}", body, {"Content-Type": index})
    return answer[1]["Docker-Content-Digest"]

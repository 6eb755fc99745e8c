"""A model hub on loopback, with the routes and headers of huggingface.co that clients use."""

import contextlib
import functools
import hashlib
import json
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = 4  # files to a page, so that every listing has several


@functools.cache
def _digest(content):
    return hashlib.sha256(content.read_bytes() if isinstance(content, Path) else repr(content).encode()).hexdigest()


def _size(content):
    return (
        content.stat().st_size if isinstance(content, Path) else len(content) if isinstance(content, str) else content
    )


class Hub(ThreadingHTTPServer):
    """``add`` takes a file's content as text, as a path, or as a size alone for one that must never be fetched."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.models, self.tokens, self.moved, self.requests = {}, {}, {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()

    def add(self, name, files, token=None):
        self.models[name], self.tokens[name] = files, token
        return self.commit(name)

    def commit(self, name):
        return _digest(repr(self.models[name]))[:40]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_words):
        pass

    def send(self, code, content="", **headers):
        self.send_response(code)
        for name, value in {"Content-Length": _size(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(content.read_bytes() if isinstance(content, Path) else content.encode())

    def do_GET(self):
        hub, url = self.server, urllib.parse.urlsplit(self.path)
        hub.requests.append((url.path, self.headers.get("Authorization")))
        parts = urllib.parse.unquote(url.path).removeprefix("/api/models").strip("/").split("/", 4)
        name, (route, revision, path) = "/".join(parts[:2]), [*parts[2:], "", "", ""][:3]
        if name in hub.moved:
            return self.send(307, Location=hub.moved[name] + self.path.partition(name)[2])
        if name not in hub.models:
            return self.send(401, X_Error_Code="RepoNotFound")
        files, commit = hub.models[name], hub.commit(name)
        if revision not in ("main", commit):
            return self.send(404, X_Error_Code="RevisionNotFound")
        if route == "revision":
            siblings = [{"rfilename": each} for each in files]
            return self.send(200, json.dumps({"id": name, "sha": commit, "siblings": siblings}))
        if route == "tree":
            return self.tree(files, url)
        if hub.tokens[name] and self.headers.get("Authorization") != f"Bearer {hub.tokens[name]}":
            return self.send(401, X_Error_Code="GatedRepo")
        return self.send(200, files[path], ETag=f'"{_digest(files[path])}"', X_Repo_Commit=commit)

    do_HEAD = do_GET

    def tree(self, files, url):
        start = int(urllib.parse.parse_qs(url.query).get("cursor", ["0"])[0])
        rows = [{"type": "file", "path": path, "size": _size(it), "oid": _digest(it)} for path, it in files.items()]
        following = f'<{self.server.url}{url.path}?recursive=true&cursor={start + PAGE}>; rel="next"'
        self.send(200, json.dumps(rows[start : start + PAGE]), **({"Link": following} if rows[start + PAGE :] else {}))

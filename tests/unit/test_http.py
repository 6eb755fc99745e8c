"""The HTTP client, against servers on loopback."""

import contextlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.gpuops.rocm.plugins.module_utils._base import http


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers.get("Authorization")))
        status, headers, pieces = self.server.pages.get(self.path, (200, {}, [b"ok"]))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            for piece in pieces:
                self.wfile.write(piece)
                time.sleep(0.02)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(pages=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.pages, server.seen, server.url = pages or {}, [], f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


def redirect(target):
    return 302, {"Location": target}, []


def test_credentials_follow_a_redirect_only_within_their_server(serve):
    other = serve()
    first = serve({"/a": redirect("/b"), "/b": redirect(f"{other.url}/c")})
    other.pages["/c"] = redirect(f"{first.url}/d")
    assert http.request(f"{first.url}/a", 30, 99, authorization="secret").content() == b"ok"
    assert (first.seen, other.seen) == ([("/a", "secret"), ("/b", "secret"), ("/d", None)], [("/c", None)])


def test_a_file_url_is_read_directly_but_never_through_a_redirect(serve, tmp_path):
    (tmp_path / "key").write_text("text")
    url = (tmp_path / "key").as_uri()
    assert http.request(url, 30, 99).content() == b"text"
    with pytest.raises(OSError, match="other than HTTP"):
        http.request(serve({"/": redirect(url)}).url, 30, 99)


def test_a_redirect_can_be_refused(serve):
    server = serve({"/": redirect("/b")})
    with pytest.raises(OSError, match="HTTP 302"):
        http.request(server.url, 30, 99, follow_redirects=False).content()
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("page", "timeout", "words"),
    [
        (redirect("/"), 30, "more than 10 times"),
        ((200, {"Content-Length": "9"}, [b"x"]), 30, "cut off"),
        ((200, {}, [b"x"] * 90), 0.2, "timed out"),
    ],
)
def test_a_response_that_does_not_end_properly_is_an_error(serve, page, timeout, words):
    with pytest.raises(OSError, match=words):
        http.request(serve({"/": page}).url, timeout, 99)


@pytest.mark.parametrize(("limit", "expected"), [(2, (b"ok", False)), (1, (b"o", True))])
def test_the_size_is_limited(serve, limit, expected):
    response = http.request(serve().url, 30, limit)
    assert (response.body, response.truncated) == expected


def test_a_malformed_secret_is_not_quoted(serve):
    with pytest.raises(OSError, match="malformed") as raised:
        http.request(serve().url, 30, 99, authorization="Bearer secret\nline")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("remote", "use_proxy", "proxied"), [(True, True, 1), (True, False, 0), (False, True, 0)])
def test_the_proxy_is_used_only_for_remote_hosts_and_can_be_turned_off(serve, monkeypatch, remote, use_proxy, proxied):
    server, proxy = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    if remote:
        monkeypatch.setattr(http, "is_loopback", lambda _host: False)
    http.request(server.url, 30, 99, use_proxy=use_proxy)
    assert (len(proxy.seen), len(server.seen)) == (proxied, 1 - proxied)

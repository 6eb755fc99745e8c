"""examples/notify as validate_notify runs them, against a server on loopback and a stand-in for sendmail."""

import email
import email.policy
import json
import os
import re
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.ansible import CHECKOUT

NOTICE = json.loads(re.search(r"(?s)```json\n(.*?)```", (CHECKOUT / "docs/unattended.md").read_text())[1])
(UNFIT,) = NOTICE["changes"]
FIT = {**UNFIT, "host": "node04", "state": "fit", "check": None, "summary": "It passed at 40 °C."}
LINES = [
    "2027-01-02T15:00:00Z  node03 is unfit. pcie.link: The link runs at x8.",
    "2027-01-02T15:00:00Z  node04 is fit. It passed at 40 °C.",
]
HOSTILE = "a\r\nBcc: x@example.org\n.\n\u2028=?utf-8?q?=0ACc:_y?= ``` <!channel> @here & \x1b[31m\0\udcff"
SECRET = "T000/B000/s3cret"
SENDMAIL = '#!/bin/sh\ncd "${0%/*}"; printf "%s\\n" "$@" > arguments; cat > mail; exit ${STATUS:-0}\n'
BAD_INPUT = ["", "[]", '{"format": 1}', json.dumps({**NOTICE, "format": 2})]


def notice(*changes, **more):
    return json.dumps({**NOTICE, "changes": changes, **more})


def hostile_notice():
    return notice({**UNFIT, "host": HOSTILE, "check": HOSTILE, "summary": HOSTILE}, summary=HOSTILE)


@pytest.fixture
def run(tmp_path):
    (tmp_path / "sendmail").write_text(SENDMAIL)
    (tmp_path / "sendmail").chmod(0o755)

    def run(name, *arguments, stdin=None, **env):
        stdin = notice(UNFIT, FIT) if stdin is None else stdin
        env["PATH"] = f"{tmp_path}:{os.path.dirname(sys.executable)}:/usr/bin:/bin"
        command = [CHECKOUT / "examples/notify" / name, *arguments]
        done = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=60)
        assert (done.stdout, len(done.stderr.splitlines())) == ("", done.returncode), done.stderr
        assert "s3cret" not in done.stderr
        return done.stderr

    return run


def mail_in(folder):
    return email.message_from_bytes((folder / "mail").read_bytes(), policy=email.policy.default)


def test_a_mail_has_every_change(run, tmp_path):
    assert run("mail.py", "ops@example.org", "root") == ""
    assert (tmp_path / "arguments").read_text().split() == ["-i", "ops@example.org", "root"]
    mail = mail_in(tmp_path)
    assert (mail["To"], mail["Subject"]) == ("ops@example.org, root", "[gpuops] node03 is unfit")
    assert mail.get_content().splitlines() == LINES


def test_text_from_a_host_cannot_add_a_mail_header_or_a_line(run, tmp_path):
    assert run("mail.py", "root", stdin=hostile_notice()) == ""
    mail = mail_in(tmp_path)
    assert mail.keys() == [
        "To",
        "Subject",
        "Auto-Submitted",
        "Content-Type",
        "Content-Transfer-Encoding",
        "MIME-Version",
    ]
    assert mail["Subject"].isprintable() and len(mail.get_content().splitlines()) == 1


@pytest.mark.parametrize("recipients", [[], ["-t"], ["root", "a@example.org\nBcc: b"], ["|cat"]])
def test_a_bad_recipient_is_refused(run, tmp_path, recipients):
    assert "Give one or more recipients" in run("mail.py", *recipients)
    assert not (tmp_path / "mail").exists()


def test_a_mail_that_sendmail_refuses_fails(run):
    assert "exited with 75" in run("mail.py", "root", STATUS="75")


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.path, self.headers["Content-Type"], body))
            self.send_response(server.status, f"About {self.path}")
            self.send_header("Location", "/login")
            self.end_headers()

        def do_GET(self):
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_post_goes_to_the_url_in_a_file_or_the_environment(run, hook, tmp_path):
    (tmp_path / "url").write_text(f"{hook.url}\n")
    assert run("webhook.py", tmp_path / "url") == run("webhook.py", GPUOPS_WEBHOOK_URL=hook.url) == ""
    text = "\n".join(["```", "node03 is unfit", *LINES, "```"])
    assert hook.posts == [(f"/{SECRET}", "application/json", {"text": text})] * 2


def test_text_from_a_host_cannot_mention_anyone_in_chat(run, hook):
    assert run("webhook.py", stdin=hostile_notice(), GPUOPS_WEBHOOK_URL=hook.url) == ""
    _fence, *lines, _fence = hook.posts[0][2]["text"].splitlines()
    assert len(lines) == 2
    assert all("&lt;!channel&gt;" in line and not re.search(r"[<>`\x1b]|@\w", line) for line in lines)


def test_a_long_list_is_cut_after_the_unfit_nodes(run, hook):
    assert run("webhook.py", stdin=notice(*[FIT] * 499, UNFIT), GPUOPS_WEBHOOK_URL=hook.url) == ""
    lines = hook.posts[0][2]["text"].splitlines()
    assert (lines[2], lines[-2][:13], len(lines)) == (LINES[0], "And 480 more.", 24)


@pytest.mark.parametrize("status", [302, 404, 500])
def test_a_post_that_the_server_rejects_or_redirects_fails(run, hook, status):
    hook.status = status
    assert f"status {status}" in run("webhook.py", GPUOPS_WEBHOOK_URL=hook.url)


def test_no_failure_shows_the_url(run, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/{SECRET}"
        assert "ConnectionRefusedError" in run("webhook.py", GPUOPS_WEBHOOK_URL=url)
    for url in (f"{hook.url}\x01", f"{hook.url}é", "http://127.0.0.1:s3cret/", f"file:///{SECRET}", SECRET, ""):
        assert run("webhook.py", GPUOPS_WEBHOOK_URL=url)
    assert "cannot be read" in run("webhook.py", hook.url)
    assert hook.posts == []


@pytest.mark.parametrize("stdin", BAD_INPUT)
def test_input_that_is_not_a_notice_sends_nothing(run, hook, tmp_path, stdin):
    assert "not the JSON of validate_notify" in run("mail.py", "root", stdin=stdin)
    assert "not the JSON of validate_notify" in run("webhook.py", stdin=stdin, GPUOPS_WEBHOOK_URL=hook.url)
    assert (hook.posts, (tmp_path / "mail").exists()) == ([], False)

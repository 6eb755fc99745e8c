"""A loopback server in the place of Azure's instance metadata service, with some wrong answers too."""

import contextlib
import http.server
import json
import threading


class Metadata(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        compute = {"vmSize": "Standard_ND96isr_MI300X_v5", "publisher": "p", "offer": "o", "customData": "secret"}
        answers = {"/compute": json.dumps(compute), "/whole": json.dumps({"compute": compute}), "/list": "[]"}
        self.send_response(400 if self.headers["Metadata"] != "true" else 302 if self.path == "/moved" else 200)
        self.send_header("Location", "/compute")
        self.end_headers()
        self.wfile.write(answers.get(self.path, "<html>").encode())

    def log_message(self, *_words):
        pass


@contextlib.contextmanager
def serve():
    with http.server.HTTPServer(("127.0.0.1", 0), Metadata) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()

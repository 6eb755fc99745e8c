"""`vllm serve` without vLLM, whose wheels need a GPU: its command line and API, and transformers on the CPU.

A model whose config has `lab_parrot` is not loaded, and answers with that text. That is for tests of everything but
the answer, which need not wait for torch. `lab_dies` makes it print that text and exit as it starts.
"""

import argparse
import glob
import json
import os
import signal
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def parser():
    top = argparse.ArgumentParser(prog="vllm")
    serve = top.add_subparsers(required=True).add_parser("serve")
    serve.add_argument("model_tag")
    serve.add_argument("--served-model-name", nargs="+")
    serve.add_argument("--host")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("--tensor-parallel-size", type=int, default=1)
    serve.add_argument("--gpu-memory-utilization", type=float)
    serve.add_argument("--max-model-len", type=int)
    serve.add_argument("--chat-template")
    return top


def load(folder):
    """A function that takes a prompt, and returns the completion and the token counts of both."""
    config = json.loads(Path(folder, "config.json").read_text())
    if "lab_dies" in config:
        sys.exit(f"{config['lab_dies']}\nRuntimeError: Engine core initialization failed. See root cause above.")
    if "lab_parrot" in config:
        return lambda _prompt, _most: (config["lab_parrot"], 1, len(config["lab_parrot"].split()))
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    tokenizer, model = (
        AutoTokenizer.from_pretrained(folder),
        AutoModelForCausalLM.from_pretrained(folder, dtype="float32"),
    )

    def generate(prompt, most):
        given = tokenizer(prompt, return_tensors="pt")
        new = model.generate(**given, max_new_tokens=most, do_sample=False)[0, given["input_ids"].shape[1] :]
        return tokenizer.decode(new, skip_special_tokens=True), given["input_ids"].shape[1], len(new)

    return generate


class Handler(BaseHTTPRequestHandler):
    def answer(self, code, body):
        data = json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def is_allowed(self):
        key = os.environ.get("VLLM_API_KEY")
        if key and self.headers.get("Authorization") != f"Bearer {key}":
            self.answer(401, {"error": "Unauthorized"})
            return False
        return True

    def do_GET(self):
        if self.is_allowed():
            models = [{"id": name, "object": "model", "created": 0, "owned_by": "vllm"} for name in self.server.names]
            self.answer(200, {"object": "list", "data": models})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.is_allowed():
            return
        if asked["model"] not in self.server.names:
            self.answer(404, {"error": {"message": f"The model `{asked['model']}` does not exist."}})
            return
        assert self.path == "/v1/completions"
        text, given, made = self.server.generate(asked["prompt"], asked.get("max_tokens", 16))
        body = {"id": "1", "object": "text_completion", "created": int(time.time())}
        usage = {"prompt_tokens": given, "completion_tokens": made, "total_tokens": given + made}
        choices = [{"index": 0, "finish_reason": "length", "text": text}]
        self.answer(200, {**body, "model": asked["model"], "choices": choices, "usage": usage})


def main():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    options, nodes = parser().parse_args(), sorted(glob.glob("/dev/dri/renderD*"))
    seen = {"options": vars(options), "gpus": nodes, "greeting": os.environ.get("GREETING")}
    print("started with", json.dumps(seen), flush=True)
    for path in ("/dev/kfd", *nodes):
        os.close(os.open(path, os.O_RDWR))
    assert options.tensor_parallel_size <= len(nodes)
    generate = load(options.model_tag)
    server = ThreadingHTTPServer((options.host, options.port), Handler)
    server.names, server.generate = options.served_model_name or [options.model_tag], generate
    server.serve_forever()


if __name__ == "__main__":
    main()

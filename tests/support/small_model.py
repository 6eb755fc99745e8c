"""A small transformer that learns to continue counting, for torchrun. It prints its steps as torchtitan does."""

import argparse
import os
import time

import torch
import torch.distributed as dist
from torch import nn

WORDS = 64


class Model(nn.Module):
    def __init__(self, width, layers, length):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, width), nn.Embedding(length, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, WORDS))

    def forward(self, text):
        length = text.shape[1]
        mask = nn.Transformer.generate_square_subsequent_mask(length, device=text.device)
        state = self.words(text) + self.places.weight[:length]
        for layer in self.layers:
            state = layer(state, src_mask=mask, is_causal=True)
        return self.out(state)


def batch(size, length, device):
    """Each row counts from a random start, in strides of 1 to 3."""
    start, stride = torch.randint(WORDS, (size, 1), device=device), torch.randint(1, 4, (size, 1), device=device)
    return (start + stride * torch.arange(length + 1, device=device)) % WORDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    for name, default in {"steps": 40, "width": 32, "layers": 1, "length": 16, "batch": 16, "log-every": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--rate", type=float, default=0.01)
    parser.add_argument("--until", help="after its steps, go on slowly until this file exists on any node")
    parser.add_argument("--checkpoint", help="save this file at every 5th step, and resume from it")
    parser.add_argument("--pause", type=float, default=0, help="seconds after each logged step")
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else torch.device("cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    else:
        torch.set_num_threads(1)
    dist.init_process_group("nccl" if on_gpu else "gloo")
    name = torch.cuda.get_device_name() if on_gpu else "the CPU"
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}, pid {os.getpid()}, {dist.get_backend()} on {name}")
    torch.manual_seed(dist.get_rank())
    model = nn.parallel.DistributedDataParallel(Model(options.width, options.layers, options.length).to(device))
    train(model, device, options)
    dist.destroy_process_group()


def resume(model, optimizer, path):
    """The step of the newest checkpoint on any node. Lab hosts share no folder, so a spare gets it from the others."""
    if not path:
        return 0
    found = [None] * dist.get_world_size()
    dist.all_gather_object(found, torch.load(path) if os.path.exists(path) else {"step": 0})
    state = max(found, key=lambda each: each["step"])
    if state["step"]:
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    return state["step"]


def train(model, device, options):
    optimizer = torch.optim.AdamW(model.parameters(), options.rate)
    flops = 6 * sum(parameter.numel() for parameter in model.parameters())
    step, tokens, since = resume(model, optimizer, options.checkpoint), 0, time.perf_counter()
    while True:
        if options.checkpoint:
            torch.manual_seed(step * dist.get_world_size() + dist.get_rank())
        step, text = step + 1, batch(options.batch, options.length, device)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            guesses = model(text[:, :-1])
        loss = nn.functional.cross_entropy(guesses.float().flatten(0, 1), text[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        tokens += options.batch * options.length
        if step > 1 and step % options.log_every and step < options.steps:
            continue
        shared = torch.tensor([loss.item(), not options.until or os.path.exists(options.until)], device=device)
        dist.all_reduce(shared)
        total, released = shared.tolist()
        rate = tokens / (time.perf_counter() - since)
        mean = total / dist.get_world_size()
        print(f"step: {step:2}  loss: {mean:8.5f}  tps: {round(rate):,}  tflops: {flops * rate / 1e12:,.6f}\n", end="")
        if options.checkpoint and step % 5 == 0:
            state = {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, f"{options.checkpoint}.{os.getpid()}")
            os.replace(f"{options.checkpoint}.{os.getpid()}", options.checkpoint)
        time.sleep(options.pause)
        if step >= options.steps:
            if released:
                return
            time.sleep(0.3)
        tokens, since = 0, time.perf_counter()


if __name__ == "__main__":
    main()

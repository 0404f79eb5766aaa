"""What `cudadbg run` adds to the training of a small PyTorch transformer. It needs a GPU.

python benchmarks/transformer.py [--rounds 1]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time

STEPS = 150


def train():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, dropout=0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimiser, batch = torch.optim.AdamW(model.parameters(), 1e-4), torch.randn(16, 256, 512, device="cuda")
    ends, losses = [], []
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # the others are not repeatable
        for _ in range(STEPS):
            optimiser.zero_grad()
            loss = (model(batch) - batch.flip(1)).square().mean()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
            ends.append(time.time())
    print(json.dumps({"first": ends[0], "step": (ends[-1] - ends[9]) / (STEPS - 10), "losses": losses}))


def measure(*command):
    began = time.time()
    found = json.loads(subprocess.check_output([sys.executable, *command, "--train"]))
    return found | {"start": found["first"] - began}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--train", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        return train()
    rounds = [(measure(__file__), measure("-m", "cudadbg", "run", __file__, "--")) for _ in range(options.rounds)]
    for key, scale, unit in (("step", 1000, "ms"), ("start", 1, "s")):
        plain, watched = (statistics.median(each[key] for each in side) * scale for side in zip(*rounds, strict=True))
        print(f"{key}: {plain:.2f} {unit} plain, {watched:.2f} {unit} watched, {watched / plain:.3f}")
    print(f"the same losses: {all(plain['losses'] == watched['losses'] for plain, watched in rounds)}")
    return None


if __name__ == "__main__":
    main()

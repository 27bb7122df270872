#!/usr/bin/env python3
"""Writes expected.json: ten training steps of each sample network in PyTorch, in float64.

pytorch_test.cc takes the same steps from the same weights and batches. Run this again only when a
sample network changes.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch
from torch import nn

STEPS = 10
SAMPLES_PER_WEIGHT = 8


def mix(key, counter):
    with np.errstate(over="ignore"):
        z = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return z ^ (z >> np.uint64(31))


def random(shape, key, low, high):
    """The same numbers as Random() in tests/support/helpers.cc."""
    unit = (mix(mix(key, 0), np.arange(math.prod(shape))) >> np.uint64(40)) * 2.0**-24
    return torch.tensor((low + (high - low) * unit).astype(np.float32).reshape(shape)).double()


def mnist():
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(1600, 10)),
    )


def cifar10():
    layers = []
    for inputs, width in ((3, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU()]
        layers += [nn.Conv2d(width, width, 3), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(2304, 512), nn.ReLU(), nn.Linear(512, 10))


class ResNet9(nn.Module):
    def __init__(self):
        super().__init__()
        widths = (3, 64, 128, 128, 128, 256, 512, 512, 512)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1, bias=False), nn.BatchNorm2d(b), nn.ReLU())
            for a, b in zip(widths, widths[1:], strict=False)
        )
        self.head = nn.Linear(512, 10, bias=False)

    def forward(self, x):
        b, pool = self.blocks, nn.MaxPool2d(2)
        x = pool(b[1](b[0](x)))
        x = x + b[3](b[2](x))
        x = pool(b[5](pool(b[4](x))))
        x = x + b[7](b[6](x))
        return self.head(x.amax((2, 3))) / 8


def train(model, batch_shape, make_optimizer, smoothing):
    model = model.double()
    weights = [w for w in model.state_dict().values() if w.is_floating_point()]
    for key, weight in enumerate(weights):
        if weight.dim() > 1:
            bound = 2.0 ** -math.ceil(math.log2(weight[0].numel()) / 2 - 1)
            weight.copy_(random(weight.shape, key, -bound, bound))
        elif isinstance(model, ResNet9):
            weight.copy_(random(weight.shape, key, 0.25, 0.75))
        else:
            weight.copy_(random(weight.shape, key, -0.125, 0.125))
    before = [weight.clone() for weight in weights]

    optimizer = make_optimizer(model.parameters())
    losses = []
    for step in range(STEPS):
        labels = (3 * torch.arange(batch_shape[0]) + step) % 10
        scores = model(random(batch_shape, 1000 + step, -1, 1))
        loss = nn.functional.cross_entropy(scores, labels, label_smoothing=smoothing)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(float(f"{loss.item():.9g}"))

    changes = []
    for old, new in zip(before, weights, strict=True):
        change = (new - old).flatten()
        picks = [
            i * (len(change) - 1) // (SAMPLES_PER_WEIGHT - 1) for i in range(SAMPLES_PER_WEIGHT)
        ]
        numbers = [change.square().mean().sqrt().item(), *change[picks].tolist()]
        changes.append([float(f"{number:.6g}") for number in numbers])
    return {"losses": losses, "changes": changes}


def main():
    optim = torch.optim
    results = {
        "mnist": train(
            mnist(), (16, 1, 28, 28), lambda p: optim.Adam(p, 1e-4, weight_decay=0.01), 0
        ),
        "cifar10": train(
            cifar10(), (6, 3, 32, 32), lambda p: optim.AdamW(p, 1e-5, weight_decay=0.5), 0.1
        ),
        "resnet9": train(
            ResNet9(),
            (4, 3, 32, 32),
            lambda p: optim.SGD(p, 1e-4, momentum=0.9, nesterov=True, weight_decay=0.01),
            0.1,
        ),
    }
    # Each list of "changes" is one weight's: the root mean square, then evenly spaced elements.
    text = json.dumps({"torch": torch.__version__, **results}).replace("], ", "],\n")
    Path(__file__).with_name("expected.json").write_text(text + "\n")


if __name__ == "__main__":
    main()

"""Trains CIFAR-10 in PyTorch by the recipe airbench94 with Muon.

The network and every setting are those that Keller Jordan publishes in cifar10-airbench
(arXiv 2404.00498). As there, the clock covers whitening, training and the six views of the test
images, and leaves out loading and compiling. It computes in bf16, where the original has fp16.

The result is one line of JSON, with the least time of the runs and their mean accuracy.
"cold_seconds" is the first run with all that comes before it but imports and decoding the files.
"""

import argparse
import json
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from muon import Muon, orthogonalise
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

EPOCHS, BATCH, SHIFT, SMOOTHING = 8, 2000, 2, 0.2
WIDTHS = (24, 64, 256, 256)
MUON_RATE, SHIFT_RATE, HEAD_RATE, DECAY = 0.24, 0.053, 0.67, 2e-6 * BATCH
STEM_BIAS_EPOCHS = 3

Function = Callable[[Tensor], Tensor]


def read(folder: Path) -> tuple[Tensor, Tensor]:
    """Returns the images (N, C, H, W) and labels under a folder for each class."""
    classes = sorted(path for path in folder.iterdir() if path.is_dir())
    files = [(file, k) for k, path in enumerate(classes) for file in sorted(path.glob("*.png"))]
    pixels = torch.from_numpy(np.stack([np.asarray(Image.open(file)) for file, _ in files]))
    return pixels.permute(0, 3, 1, 2), torch.tensor([label for _, label in files])


def unit(inputs: int, outputs: int, pool: bool) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    nn.init.dirac_(conv.weight[:inputs])
    norm = nn.BatchNorm2d(outputs, eps=1e-12, momentum=0.4)
    norm.weight.requires_grad_(False)
    return [conv, *([nn.MaxPool2d(2)] if pool else []), norm, nn.GELU()]


class Airbench(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, WIDTHS[0], 2)
        self.stem.weight.requires_grad_(False)
        layers: list[nn.Module] = [nn.GELU()]
        for inputs, outputs in zip(WIDTHS, WIDTHS[1:], strict=False):
            layers += unit(inputs, outputs, True) + unit(outputs, outputs, False)
        self.body = nn.Sequential(*layers, nn.MaxPool2d(3), nn.Flatten())
        self.head = nn.Linear(WIDTHS[-1], 10, bias=False)
        self.head.weight.data /= self.head.weight.data.std()

    def whiten(self, images: Tensor) -> None:
        patches = functional.unfold(images.float(), 2).transpose(0, 1).flatten(1)
        variances, directions = torch.linalg.eigh(patches @ patches.T / patches.shape[1])
        filters = (directions / torch.sqrt(variances + 5e-4)).T.reshape(-1, 3, 2, 2)
        self.stem.weight.data.copy_(torch.cat([filters, -filters]))

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16):
            logits: Tensor = self.head(self.body(self.stem(images)))
        return logits.float() / WIDTHS[-1]


def shifted(padded: Tensor, picks: Tensor, mirrored: Tensor) -> Tensor:
    """Cuts a random window out of each picked image, in one gather."""
    side = padded.shape[-1] - 2 * SHIFT
    corners = torch.randint(2 * SHIFT + 1, (2, len(picks), 1), device=picks.device)
    rows, columns = corners + torch.arange(side, device=picks.device)
    columns = torch.where(mirrored[picks, None], columns.flip(1), columns)
    pixels = padded.permute(0, 2, 3, 1)
    return pixels[picks[:, None, None], rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


def train(net: Airbench, run: Function, iterate: Function, images: Tensor, labels: Tensor) -> None:
    count, device = len(images), images.device
    net.whiten(images[torch.randperm(count, device=device)[:5000]])
    shifts = [m.bias for m in net.body if isinstance(m, nn.BatchNorm2d)]
    groups = [([net.stem.bias], SHIFT_RATE), (shifts, SHIFT_RATE), ([net.head.weight], HEAD_RATE)]
    sgd = torch.optim.SGD(
        [{"params": tensors, "lr": rate, "weight_decay": DECAY / rate} for tensors, rate in groups],
        momentum=0.85,
        nesterov=True,
        fused=True,
    )
    muon = Muon([m.weight for m in net.body if isinstance(m, nn.Conv2d)], torch.bfloat16, iterate)
    padded = functional.pad(images, (SHIFT,) * 4, "reflect")
    mirrored, per_epoch = torch.rand(count, device=device) < 0.5, count // BATCH
    for epoch in range(EPOCHS):
        assert net.stem.bias is not None
        net.stem.bias.requires_grad_(epoch < STEM_BIAS_EPOCHS)
        for step, picks in enumerate(torch.randperm(count, device=device).split(BATCH)[:per_epoch]):
            logits = run(shifted(padded, picks, mirrored))
            functional.cross_entropy(
                logits, labels[picks], label_smoothing=SMOOTHING, reduction="sum"
            ).backward()
            done = epoch + step / per_epoch
            lengths = (STEM_BIAS_EPOCHS, EPOCHS, EPOCHS)
            for group, (_, rate), length in zip(sgd.param_groups, groups, lengths, strict=True):
                group["lr"] = rate * max(0, 1 - done / length)
            sgd.step()
            muon.step(MUON_RATE * (1 - done / EPOCHS))
            net.zero_grad()
        mirrored = ~mirrored


@torch.no_grad()
def views(run: Function, images: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the logits of the plain images, and their weighted mean over six views."""
    side, padded = images.shape[-1], functional.pad(images, (1,) * 4, "reflect")
    crops = [padded[:, :, at : at + side, at : at + side] for at in (1, 0, 2)]
    logits = [
        run(x.contiguous(memory_format=torch.channels_last)).clone()  # A CUDA graph reuses it.
        for crop in crops
        for x in (crop, crop.flip(3))
    ]
    return logits[0], (logits[0] + logits[1]) / 4 + torch.stack(logits[2:]).sum(0) / 8


def now(device: torch.device) -> float:
    """Returns the time at which the device has finished its work."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def warm_up(net: Airbench, run: Function, images: Tensor) -> None:
    """Compiles each form of the network before the clock starts."""
    assert net.stem.bias is not None
    for learns in (False, True):
        net.stem.bias.requires_grad_(learns)
        run(images).sum().backward()
        net.zero_grad()
    net.eval()
    views(run, images)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="holds train/CLASS/*.png and test/CLASS/*.png")
    add("--device", type=torch.device, default="cpu", help="cpu (default), cuda or cuda:N")
    add("--compile", action="store_true", help="use torch.compile; on a GPU, with max-autotune")
    add("--runs", type=int, default=1, help="on a GPU, the first few are slower (default: 1)")
    return parser.parse_args()


def main() -> None:
    args = arguments()
    device = args.device
    torch.manual_seed(1)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    decoded = (*read(args.data / "train"), *read(args.data / "test"))

    cold_start = time.perf_counter()
    images, labels, tests, answers = (tensor.to(device) for tensor in decoded)
    del decoded
    deviation, mean = torch.std_mean(images[::10].float(), (0, 2, 3), keepdim=True)
    images, tests = (((x - mean) / deviation).bfloat16() for x in (images, tests))
    net = Airbench().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run: Function = net
    iterate: Function = orthogonalise
    if args.compile and device.type == "cuda":
        run = torch.compile(net, dynamic=False, mode="max-autotune")
        iterate = torch.compile(orthogonalise, dynamic=False)  # during the first run
    elif args.compile:
        run = torch.compile(net, dynamic=False)
    warm_up(net, run, images[:BATCH])

    runs = []
    for _ in range(args.runs):
        net.load_state_dict(Airbench().state_dict())
        net.train()
        began = now(device)
        train(net, run, iterate, images, labels)
        trained = now(device)
        net.eval()
        one, six = map(torch.cat, zip(*(views(run, x) for x in tests.split(BATCH)), strict=True))
        ended = now(device)
        runs.append(
            {
                "seconds": ended - began,
                "training_seconds": trained - began,
                "cold_seconds": ended - cold_start,
                "test_accuracy": (six.argmax(1) == answers).float().mean().item(),
                "one_view_accuracy": (one.argmax(1) == answers).float().mean().item(),
            }
        )
    result = {
        key: (min if key.endswith("seconds") else statistics.mean)([r[key] for r in runs])
        for key in runs[0]
    }
    result["peak_memory_bytes"] = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(result))


if __name__ == "__main__":
    main()

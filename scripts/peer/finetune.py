"""Fine-tunes a pretrained timm model in PyTorch on the CPU, in bf16 and channels last.

The recipe is a practitioner's: AdamW with a warm-up and a cosine decay, a faster head, random
resized crops, mirroring, label smoothing, and a test that averages each image and its mirror image.
Images are decoded once and kept in memory, and the schedule follows the clock.

The budget covers decoding the training images and training. "seconds" adds decoding and scoring the
test images, and neither covers importing or loading the model. The result is one line of JSON.
"""

import argparse
import json
import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn import functional

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
WARM_UP, HEAD_FACTOR, DECAY, SMOOTHING = 0.15, 5, 0.01, 0.1
STORED = 8 / 7  # the side of a stored training image, as a multiple of the input's


def listing(folder: Path, classes: list[str]) -> list[tuple[Path, int]]:
    """Returns the image files under a folder for each class, with their labels."""
    return [
        (path, label)
        for label, name in enumerate(classes)
        for path in sorted((folder / name).rglob("*"))
        if path.suffix.lower() in SUFFIXES
    ]


def read(files: list[tuple[Path, int]], side: int) -> tuple[Tensor, Tensor]:
    """Returns the images' central squares as bytes (N, C, H, W), and their labels."""

    def decode(path: Path) -> Tensor:
        with Image.open(path) as image:
            image.draft("RGB", (side, side))  # JPEG can skip detail that would be lost anyway.
            square = ImageOps.fit(image.convert("RGB"), (side, side), Image.Resampling.BICUBIC)
        return torch.from_numpy(np.array(square))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        images = torch.stack(list(pool.map(decode, (path for path, _ in files))))
    return images.permute(0, 3, 1, 2), torch.tensor([label for _, label in files])


def augment(images: Tensor, args: argparse.Namespace) -> Tensor:
    """Returns a random resized crop of each image, mirrored half of the time."""
    stored, crops = images.shape[-1], []
    for image in images:
        area, aspect, down, across, mirror, upend = torch.rand(6).tolist()
        area, aspect = args.min_area + (1 - args.min_area) * area, (4 / 3) ** (2 * aspect - 1)
        height = min(round(stored * math.sqrt(area / aspect)), stored)
        width = min(round(stored * math.sqrt(area * aspect)), stored)
        top, left = int(down * (stored - height + 1)), int(across * (stored - width + 1))
        crop = image[None, :, top : top + height, left : left + width]
        crop = functional.interpolate(crop, args.size, mode="bilinear", antialias=True)
        crops.append(crop.flip([3] * (mirror < 0.5) + [2] * (args.upend and upend < 0.5)))
    return torch.cat(crops)


class Classifier(nn.Module):
    """A timm model that takes bytes. Its first stages may be frozen, batch norm included."""

    def __init__(self, name: str, classes: int, frozen: int) -> None:
        super().__init__()
        net: Any = timm.create_model(name, pretrained=True, num_classes=classes)
        self.net = net.to(memory_format=torch.channels_last)
        self.mean, self.std = (
            255 * torch.tensor(self.net.pretrained_cfg[key]).view(1, 3, 1, 1)
            for key in ("mean", "std")
        )
        names = ["conv1", "bn1", *(f"layer{i + 1}" for i in range(frozen))] if frozen else []
        self.frozen = [self.net.get_submodule(name).requires_grad_(False) for name in names]

    def train(self, mode: bool = True) -> "Classifier":
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        inputs = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        with torch.autocast("cpu", torch.bfloat16):
            logits: Tensor = self.net(inputs)
        return logits.float()


def batches(examples: int, batch: int) -> Iterator[Tensor]:
    """Yields full batches of indices, shuffled anew for each epoch."""
    while True:
        yield from torch.randperm(examples)[: examples - examples % batch].split(batch)


def train(
    model: Classifier, images: Tensor, labels: Tensor, deadline: float, args: argparse.Namespace
) -> float:
    """Trains until the deadline or the last epoch, and returns the number of epochs."""
    head = set(model.net.get_classifier().parameters())
    groups = [
        {
            "params": [p],
            "peak": args.rate * (HEAD_FACTOR if p in head else 1),
            "weight_decay": DECAY if p.ndim > 1 else 0,
        }
        for p in model.parameters()
        if p.requires_grad
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    batch, seen, began = min(args.batch, len(images)), 0, time.perf_counter()
    if began >= deadline:
        return 0
    model.train()
    for picks in batches(len(images), batch):
        clock = (time.perf_counter() - began) / (deadline - began)
        position = max(clock, (seen + batch / 2) / (args.epochs * len(images)))
        if position >= 1:
            break
        fall = max(position - WARM_UP, 0) / (1 - WARM_UP)
        share = min(position / WARM_UP, (1 + math.cos(math.pi * fall)) / 2)
        for group in optimiser.param_groups:
            group["lr"] = share * group["peak"]
        logits = model(augment(images[picks], args))
        functional.cross_entropy(logits, labels[picks], label_smoothing=SMOOTHING).backward()
        optimiser.step()
        optimiser.zero_grad()
        seen += batch
    return seen / len(images)


@torch.inference_mode()
def accuracy(model: Classifier, images: Tensor, labels: Tensor) -> float:
    model.eval()
    logits = torch.cat([model(some) + model(some.flip(3)) for some in images.split(64)])
    return float((logits.argmax(1) == labels).float().mean())


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, help="holds train/ and test/, or with --test a folder for each class")
    add("--test", type=Path, help="test images; those named like a training image are left out")
    add("--budget", type=float, default=120, help="seconds")
    add("--model", default="resnet18.a1_in1k")
    add("--size", type=int, default=160, help="the input's side")
    add("--frozen", type=int, default=0, help="a ResNet's stages to freeze, along with its stem")
    add("--rate", type=float, default=1e-3)
    add("--batch", type=int, default=32)
    add("--epochs", type=int, default=60, help="the most to train for")
    add("--min-area", type=float, default=0.5, help="the smallest crop, as a share of the image")
    add("--upend", action="store_true", help="also mirror top and bottom")
    add("--seed", type=int, default=1)
    return parser.parse_args()


def main() -> None:
    args = arguments()
    torch.manual_seed(args.seed)
    folder = args.data if args.test else args.data / "train"
    classes = sorted(path.name for path in folder.iterdir() if path.is_dir())
    train_files, test_files = (
        listing(f, classes) for f in (folder, args.test or args.data / "test")
    )
    if args.test:
        trained = {(path.name, label) for path, label in train_files}
        test_files = [file for file in test_files if (file[0].name, file[1]) not in trained]
    model = Classifier(args.model, len(classes), args.frozen)

    began = time.perf_counter()
    epochs = train(model, *read(train_files, round(STORED * args.size)), began + args.budget, args)
    trained_at = time.perf_counter()
    result = {
        "test_accuracy": accuracy(model, *read(test_files, args.size)),
        "seconds": time.perf_counter() - began,
        "train_seconds": trained_at - began,
        "epochs": epochs,
        "test_images": len(test_files),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()

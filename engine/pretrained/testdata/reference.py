"""Saves a network as its library does, and prints its logits for the images on standard input.

Usage: reference.py LIBRARY NAME DTYPE FOLDER < '{"Shape": "HxWxC", "Pixels": "base64"}'

The weights are random. With LIBRARY "folder", they are those that FOLDER already holds.
"""

import base64
import json
import sys
from pathlib import Path

import timm
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


def randomise(model: nn.Module, images: Tensor) -> None:
    """Makes each batch norm's four tensors matter, with statistics that suit its input."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.2, 0.8)
            nn.init.normal_(module.bias, std=0.2)
            module.momentum = 1
    model.train()(images)


def main() -> None:
    library, name, dtype, folder = sys.argv[1:]
    given = json.load(sys.stdin)
    pixels = torch.frombuffer(bytearray(base64.b64decode(given["Pixels"])), dtype=torch.uint8)
    images = pixels.view(-1, *map(int, given["Shape"].split("x"))).permute(0, 3, 1, 2) / 255
    normalise = torchvision.transforms.Normalize(
        timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    )
    torch.manual_seed(1)
    if library == "torchvision":
        model = torchvision.models.get_model(name, num_classes=7)
    else:
        model = timm.create_model(name, num_classes=7 if library == "timm" else 1000)
    if library == "timm":
        config = {"mean": [0.3, 0.4, 0.5], "std": [0.2, 0.3, 0.25]}
        normalise = torchvision.transforms.Normalize(**config)
        text = json.dumps({"architecture": name, "pretrained_cfg": config})
        Path(folder, "config.json").write_text(text)
    weights = Path(folder, "model.safetensors")
    if library != "folder":
        randomise(model, normalise(images))
        save_file(model.to(getattr(torch, dtype)).state_dict(), weights)
    model.float().load_state_dict(load_file(weights))
    print(json.dumps(model.eval()(normalise(images)).flatten().tolist()))


if __name__ == "__main__":
    with torch.no_grad():
        main()

"""Repeats a few training steps in PyTorch, in float64, for internal/engine/enginetest.

The job comes as JSON on standard input, and the results go to standard output.
"""

import base64
import json
import sys
from typing import Any

import torch
from network import Depthwise, Network, input_shape
from optimisers import Optimiser
from torch import Tensor
from torch.nn import functional

ATTRIBUTES = {
    "weight": "weight",
    "bias": "bias",
    "scale": "weight",
    "shift": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}


def channels_last(tensor: Tensor, layer: torch.nn.Module | None) -> Tensor:
    """Returns a view of a layer's tensor in nasgpu's order."""
    if isinstance(layer, Depthwise):
        return tensor.permute(1, 2, 3, 0)
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


def flat(tensor: Tensor, layer: torch.nn.Module | None = None) -> list[float]:
    return channels_last(tensor.detach(), layer).flatten().tolist()


def example(image: Tensor, pick: dict[str, Any], height: int, width: int) -> Tensor:
    """Samples a normalised image (1, C, H, W) as engine.Pick says."""
    y, x = torch.meshgrid(
        torch.arange(height) - (height - 1) / 2,
        torch.arange(width) - (width - 1) / 2,
        indexing="ij",
    )
    down = (y + pick["YY"] * y + pick["YX"] * x + pick["DY"]) * image.shape[2] / height
    across = (x + pick["XY"] * y + pick["XX"] * x + pick["DX"]) * image.shape[3] / width
    grid = 2 * torch.stack([across / (image.shape[3] - 1), down / (image.shape[2] - 1)], dim=-1)
    border = "reflection" if pick["Reflect"] else "zeros"
    plain = functional.grid_sample(image, grid[None], padding_mode=border, align_corners=True)
    values: Tensor = plain * (1 + pick["Contrast"]) + pick["Brightness"]
    top, left, bottom, right = (max(pick["Hole"][k], 0) for k in ("Top", "Left", "Bottom", "Right"))
    values[:, :, top:bottom, left:right] = 0
    return values


def examples(job: dict[str, Any], picks: list[dict[str, Any]]) -> Tensor:
    stored = input_shape({"input": job["images"]["Shape"]})
    pixels = torch.tensor(list(base64.b64decode(job["images"]["Pixels"]))).view(-1, 1, *stored)
    images = ((pixels - torch.tensor(job["mean"])) / torch.tensor(job["std"])).movedim(-1, 2)
    height, width, _ = input_shape(job["architecture"])
    return torch.cat([example(images[pick["Index"]], pick, height, width) for pick in picks])


def mean_loss(job: dict[str, Any], picks: list[dict[str, Any]], logits: Tensor) -> Tensor:
    chosen = [pick["Index"] for pick in picks]
    targets = labels = torch.tensor(job["images"]["Labels"])[chosen]
    if job["images"]["Targets"]:
        targets = torch.tensor(job["images"]["Targets"]).view(-1, logits.shape[1])[chosen]
    losses = functional.cross_entropy(
        logits, targets, label_smoothing=job["smoothing"], reduction="none"
    )
    if job["class_weights"]:
        losses = losses * torch.tensor(job["class_weights"])[labels]
    return losses.mean()


def replay(job: dict[str, Any]) -> dict[str, Any]:
    net = Network(job["architecture"])
    tensors: dict[str, Tensor] = {}
    layers = {name: net.layer(name.rsplit(".", 1)[0]) for name in job["tensors"]}
    for name, values in job["tensors"].items():
        tensors[name] = getattr(layers[name], ATTRIBUTES[name.rsplit(".", 1)[1]])
        view = channels_last(tensors[name].detach(), layers[name])
        view.copy_(torch.tensor(values).view(view.shape))

    logits = flat(net.eval()(examples(job, job["steps"][0]["picks"])))
    optimiser = Optimiser(net, job["optimizer"], torch.float64)
    steps = []
    for step in job["steps"]:
        loss = mean_loss(job, step["picks"], net.train()(examples(job, step["picks"])))
        torch.autograd.backward(loss)
        gradients = {n: flat(t.grad, layers[n]) for n, t in tensors.items() if t.grad is not None}
        optimiser.step(step["rate"])
        after = {name: flat(t, layers[name]) for name, t in tensors.items()}
        steps.append({"loss": loss.item(), "gradients": gradients, "tensors": after})
    return {"logits": logits, "steps": steps}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    json.dump(replay(json.load(sys.stdin)), sys.stdout)

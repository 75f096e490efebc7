"""Repeats a few training steps in PyTorch, in float64, for engine/enginetest.

The job comes as JSON on standard input, and the results go to standard output.
"""

import json
import sys
from typing import Any

import torch
from network import Network, input_shape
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


def channels_last(tensor: Tensor) -> Tensor:
    """Returns a view in nasgpu's order."""
    return tensor.permute(0, 2, 3, 1) if tensor.dim() == 4 else tensor


def flat(tensor: Tensor) -> list[float]:
    return channels_last(tensor.detach()).flatten().tolist()


def replay(job: dict[str, Any]) -> dict[str, Any]:
    net = Network(job["architecture"])
    tensors: dict[str, Tensor] = {}
    for name, values in job["tensors"].items():
        layer, role = name.rsplit(".", 1)
        tensors[name] = getattr(net.layer(layer), ATTRIBUTES[role])
        view = channels_last(tensors[name].detach())
        view.copy_(torch.tensor(values).view(view.shape))

    def images(step: dict[str, Any]) -> Tensor:
        shape = input_shape(job["architecture"])
        return torch.tensor(step["pixels"]).view(-1, *shape).permute(0, 3, 1, 2)

    logits = flat(net.eval()(images(job["steps"][0])))
    momentum, decay = job["optimizer"]["momentum"], job["optimizer"]["decay"]
    optimizer = (
        torch.optim.Adam(net.parameters(), betas=(momentum, 0.999), weight_decay=decay)
        if job["optimizer"].get("adam")
        else torch.optim.SGD(net.parameters(), momentum=momentum, weight_decay=decay)
    )
    steps = []
    for step in job["steps"]:
        optimizer.param_groups[0]["lr"] = step["rate"]
        optimizer.zero_grad()
        labels = torch.tensor(step["labels"])
        loss = functional.cross_entropy(
            net.train()(images(step)), labels, label_smoothing=job["smoothing"]
        )
        torch.autograd.backward(loss)
        gradients = {name: flat(t.grad) for name, t in tensors.items() if t.grad is not None}
        optimizer.step()
        after = {name: flat(t) for name, t in tensors.items()}
        steps.append({"loss": loss.item(), "gradients": gradients, "tensors": after})
    return {"logits": logits, "steps": steps}


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    json.dump(replay(json.load(sys.stdin)), sys.stdout)

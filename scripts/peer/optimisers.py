"""nasgpu's optimisers, as engine/plan defines them, from PyTorch's own where it has them."""

from typing import Any

import torch
from muon import Muon
from network import Depthwise, Network
from torch import Tensor, nn

FULL_RATE_FAN_IN = 4096
MAX_GRAM = 1024
# Adam's rates beside Muon, as shares of Muon's.
FAST_SHARE, OTHER_SHARE = 0.3, 0.05


def normalised(network: Network, value: int) -> bool:
    """Reports whether every way from a value to the logits passes a batch norm."""
    readers = [i for i, sources in enumerate(network.sources) if value in sources]
    return bool(readers) and all(
        isinstance(network.layers[i], nn.BatchNorm2d) or normalised(network, i + 1) for i in readers
    )


def suits_muon(network: Network, i: int) -> bool:
    layer = network.layers[i]
    return (
        isinstance(layer, nn.Conv2d)
        and layer.groups == 1
        and not isinstance(layer, Depthwise)
        and network.sources[i] != [0]
        and min(layer.weight.flatten(1).shape) <= MAX_GRAM
        and normalised(network, i + 1)
    )


def rate_share(layer: nn.Module, name: str, rule: str) -> float:
    """Returns the multiplier of the learning rate for one of a layer's tensors."""
    share = 1.0
    if rule == "muon":
        is_shift = isinstance(layer, nn.BatchNorm2d) and name == "bias"
        share = FAST_SHARE if is_shift or isinstance(layer, Depthwise) else OTHER_SHARE
    if isinstance(layer, nn.Linear) and name == "weight":
        share *= min(1, FULL_RATE_FAN_IN / layer.in_features)
    return share


class Optimiser:
    """Steps a network by an "optimizer" record. Muon's products have the given type."""

    def __init__(
        self, network: Network, record: dict[str, Any], dtype: torch.dtype, capturable: bool = False
    ) -> None:
        rule = record.get("rule", "sgd")
        momentum, decay = record["momentum"], record.get("decay", 0.0)
        banks: list[Tensor] = []
        by_share: dict[float, list[Tensor]] = {}
        for i, layer in enumerate(network.layers):
            for name, tensor in layer.named_parameters():
                if tensor.requires_grad and rule == "muon" and suits_muon(network, i):
                    banks.append(tensor)
                elif tensor.requires_grad:
                    by_share.setdefault(rate_share(layer, name, rule), []).append(tensor)
        groups = [{"params": tensors, "share": share} for share, tensors in by_share.items()]
        self.muon = Muon(banks, dtype)
        self.rest = (
            torch.optim.SGD(groups, momentum=momentum, weight_decay=decay, fused=True)
            if rule == "sgd"
            else torch.optim.Adam(
                groups,
                betas=(momentum, 0.999),
                weight_decay=decay,
                fused=True,
                capturable=capturable,
            )
        )

    def step(self, rate: float) -> None:
        """Updates the weights, and clears their gradients."""
        for group in self.rest.param_groups:
            group["lr"] = rate * group["share"]
        self.rest.step()
        self.rest.zero_grad(set_to_none=True)
        self.muon.step(rate)

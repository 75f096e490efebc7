"""Builds a PyTorch module from nasgpu's architecture JSON."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

FORMAT_VERSION = 3

Shape = tuple[int, int, int]  # height, width, channels


class Pool(nn.Module):
    """Pooling to ceil(side / stride) cells, with any odd cell of padding at the bottom and right."""

    def __init__(self, average: bool, kernel: int, stride: int, shape: Shape) -> None:
        super().__init__()
        self.average, self.kernel, self.stride = average, kernel, stride
        # PyTorch pads both sides alike. Its ceil mode adds the odd cell unless the stride is 1;
        # there, pad one cell too many and drop the first row and column.
        self.drop_first = stride == 1 and kernel % 2 == 0
        self.padding = [
            max((side - 1) // stride * stride + kernel - side, 0) // 2 + self.drop_first
            for side in shape[:2]
        ]

    def forward(self, x: Tensor) -> Tensor:
        if self.average:
            x = functional.avg_pool2d(
                x, self.kernel, self.stride, self.padding, ceil_mode=True, count_include_pad=False
            )
        else:
            x = functional.max_pool2d(x, self.kernel, self.stride, self.padding, ceil_mode=True)
        return x[:, :, 1:, 1:] if self.drop_first else x


class Dense(nn.Linear):
    """A dense layer over a map flattened as (height, width, channels). Its output is a 1x1 map."""

    def forward(self, x: Tensor) -> Tensor:
        flat = x.permute(0, 2, 3, 1).flatten(1)
        return functional.linear(flat, self.weight, self.bias)[:, :, None, None]


class Depthwise(nn.Conv2d):
    """A convolution of each channel alone."""


class FrozenNorm(nn.BatchNorm2d):
    """Batch norm that uses its running statistics in training too."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias)


class Add(nn.Module):
    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        for other in others:
            first = first + other
        return first


class Concat(nn.Module):
    def forward(self, *maps: Tensor) -> Tensor:
        return torch.cat(maps, dim=1)


def make_layer(layer: dict[str, Any], inputs: list[Shape], classes: int) -> tuple[nn.Module, Shape]:
    """Returns a layer's module and the shape of its output."""
    height, width, channels = shape = inputs[0]
    kernel, stride = layer.get("kernel", 0), layer.get("stride") or 1
    rows, columns = -(-height // stride), -(-width // stride)
    padding = layer.get("padding")
    if padding is not None:
        rows, columns = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
    match layer["op"]:
        case "conv":
            padding = kernel // 2 if padding is None else padding
            filters, groups = layer["channels"], layer.get("groups") or 1
            conv = nn.Conv2d(channels, filters, kernel, stride, padding, groups=groups, bias=False)
            return conv, (rows, columns, filters)
        case "depthwise":
            padding = kernel // 2 if padding is None else padding
            each = Depthwise(channels, channels, kernel, stride, padding, 1, channels, bias=False)
            return each, (rows, columns, channels)
        case "relu6":
            return nn.ReLU6(), shape
        case "batchnorm":
            norm = (FrozenNorm if layer.get("frozen") else nn.BatchNorm2d)(channels)
            norm.num_batches_tracked = None  # unused, and a kernel launch in every step
            return norm, shape
        case "relu":
            return nn.ReLU(), shape
        case "silu":
            return nn.SiLU(), shape
        case "maxpool" if padding is not None:
            return nn.MaxPool2d(kernel, stride, padding), (rows, columns, channels)
        case "avgpool" if padding is not None:
            pool = nn.AvgPool2d(kernel, stride, padding, count_include_pad=False)
            return pool, (rows, columns, channels)
        case "maxpool" | "avgpool":
            return Pool(layer["op"] == "avgpool", kernel, stride, shape), (rows, columns, channels)
        case "globalpool":
            return nn.AdaptiveAvgPool2d(1), (1, 1, channels)
        case "globalmax":
            return nn.MaxPool2d((height, width)), (1, 1, channels)
        case "add":
            return Add(), shape
        case "concat":
            return Concat(), (height, width, sum(c for _, _, c in inputs))
        case "dropout":
            return nn.Dropout(layer.get("rate", 0.0)), shape
        case "dense":
            dense = Dense(height * width * channels, layer.get("channels") or classes)
            return dense, (1, 1, dense.out_features)
    raise ValueError(f"unknown op {layer['op']!r}")


def input_shape(architecture: dict[str, Any]) -> Shape:
    height, width, channels = map(int, architecture["input"].split("x"))
    return height, width, channels


class Network(nn.Module):
    """Maps normalised images (N, C, H, W) to logits (N, classes).

    Value 0 is the image, and value i + 1 is the output of layer i.
    """

    def __init__(self, architecture: dict[str, Any]) -> None:
        super().__init__()
        if architecture.get("version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError(f"architecture format {architecture['version']} is too new")
        self.layers = nn.ModuleList()
        self.sources: list[list[int]] = []
        self.value_of = {"input": 0}
        shapes = [input_shape(architecture)]
        for i, layer in enumerate(architecture["layers"]):
            sources = [self.value_of[name] for name in layer.get("from") or []] or [i]
            module, shape = make_layer(layer, [shapes[s] for s in sources], architecture["classes"])
            self.layers.append(module.requires_grad_(not layer.get("frozen")))
            self.sources.append(sources)
            self.value_of[layer.get("name") or f"{layer['op']}{i}"] = i + 1
            shapes.append(shape)
        self.readers = Counter(s for sources in self.sources for s in sources)
        last_reader = {s: i for i, sources in enumerate(self.sources) for s in sources}
        self.finished = [
            [s for s in sources if last_reader[s] == i] for i, sources in enumerate(self.sources)
        ]
        for i, module in enumerate(self.layers):
            if isinstance(module, nn.ReLU | nn.ReLU6):
                module.inplace = isinstance(self.private_source(i), nn.BatchNorm2d | Add)

    def layer(self, name: str) -> nn.Module:
        """Returns the module of the layer with that name."""
        return self.layers[self.value_of[name] - 1]

    def private_source(self, i: int) -> nn.Module | None:
        """Returns the layer that layer i reads, if nothing else reads it."""
        source = self.sources[i][0]
        return self.layers[source - 1] if source > 0 and self.readers[source] == 1 else None

    def fold_norms(self, kind: type[nn.BatchNorm2d]) -> None:
        """Folds batch norms of a kind, for good, into the convolutions before them."""
        for i, norm in enumerate(self.layers):
            conv = self.private_source(i)
            if isinstance(norm, kind) and isinstance(conv, nn.Conv2d):
                folded = fuse_conv_bn_eval(conv.eval(), norm.eval())
                self.layers[self.sources[i][0] - 1] = folded.requires_grad_(False)
                self.layers[i] = nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        values: list[Tensor | None] = [images]
        x = images
        for i, module in enumerate(self.layers):
            x = module(*[values[s] for s in self.sources[i]])
            values.append(x)
            for s in self.finished[i]:
                values[s] = None  # frees maps as early as hand-written code would
        return x.flatten(1)

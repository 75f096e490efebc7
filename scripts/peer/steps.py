"""Training and prediction in PyTorch, written for speed: nothing waits for the device in a step."""

import functools
import io
import itertools
import math
import warnings
from collections.abc import Callable, Iterator

import torch
from modes import Mode, Record
from network import FrozenNorm, Network, input_shape
from optimisers import Optimiser
from torch import Tensor
from torch.nn import functional

BATCHES_PER_GATHER = 64
STEPS_BEFORE_CAPTURE = 2  # the optimiser's first step makes its state and differs from the rest


def dtype_of(mode: Mode) -> torch.dtype:
    return torch.bfloat16 if mode.bf16 else torch.float32


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def synthetic(
    architecture: Record, count: int, mode: Mode, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Returns labels and images (N, H, W, C) like nasgpu's, normalised and in the mode's type."""
    classes, shape = architecture["classes"], input_shape(architecture)
    labels = torch.randint(classes, (count,), device=device)
    pixels = torch.randint(128, (count, *shape), dtype=torch.uint8, device=device)
    pixels += (128 * labels // classes).to(torch.uint8)[:, None, None, None]
    return pixels.to(dtype_of(mode)).sub_(121).div_(52), labels


class Feed:
    """Shuffles, shifts, mirrors and blanks images on their device, many batches in one gather."""

    def __init__(self, images: Tensor, labels: Tensor, recipe: Record) -> None:
        self.batch, self.flip = recipe["batch"], recipe.get("flip", False)
        self.crop = crop = recipe.get("crop", 0)
        self.cutout, self.labels = recipe.get("cutout", 0), labels
        border = "reflect" if recipe.get("reflect") else "constant"
        padded = functional.pad(images.permute(0, 3, 1, 2), [crop] * 4, border)
        self.padded: Tensor = padded.permute(0, 2, 3, 1).contiguous()

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields whole batches. As in nasgpu, the first images come again to fill the last one."""
        count, device = len(self.labels), self.labels.device
        places = torch.arange(math.ceil(count / self.batch) * self.batch, device=device) % count
        order = torch.randperm(count, device=device)[places]
        for picks in order.split(BATCHES_PER_GATHER * self.batch):
            images, labels = self.gather(picks), self.labels[picks]
            if self.cutout:
                self.blank_squares(images)
            yield from zip(images.split(self.batch), labels.split(self.batch), strict=True)

    def blank_squares(self, images: Tensor) -> None:
        count, height, width, _ = images.shape

        def span(side: int) -> Tensor:
            first = torch.randint(side, (count, 1), device=images.device) - self.cutout // 2
            places = torch.arange(side, device=images.device)
            return torch.logical_and(places >= first, places < first + self.cutout)

        images.masked_fill_(span(height)[:, :, None, None] & span(width)[:, None, :, None], 0)

    def gather(self, picks: Tensor) -> Tensor:
        if not self.crop and not self.flip:
            return self.padded[picks]
        n, device, span = len(picks), picks.device, 2 * self.crop
        _, height, width, channels = self.padded.shape
        rows = torch.arange(height - span, device=device)
        rows = rows + torch.randint(span + 1, (n, 1), device=device)
        columns = torch.arange(width - span, device=device)
        columns = columns + torch.randint(span + 1, (n, 1), device=device)
        if self.flip:
            columns = torch.where(torch.rand(n, 1, device=device) < 0.5, columns.flip(1), columns)
        pixels = ((picks[:, None] * height + rows) * width)[:, :, None] + columns[:, None, :]
        return self.padded.view(-1, channels)[pixels]


@functools.cache
def capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()


class Graphed:
    """Runs a function as it is for its first calls, and as a CUDA graph from then on."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function = function
        self.inputs: list[Tensor] = []
        self.output = torch.empty(0)
        self.graph = torch.cuda.CUDAGraph()
        self.calls = 0

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not self.inputs:
            self.inputs = [torch.empty_like(x) for x in inputs]
        for fixed, x in zip(self.inputs, inputs, strict=True):
            fixed.copy_(x)
        self.calls += 1
        if self.calls <= STEPS_BEFORE_CAPTURE:
            side = capture_stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.output = self.function(*self.inputs)
            torch.cuda.current_stream().wait_stream(side)
            return self.output
        if self.calls == STEPS_BEFORE_CAPTURE + 1:
            with torch.cuda.graph(self.graph, stream=capture_stream()):
                self.output = self.function(*self.inputs)
        self.graph.replay()
        return self.output


def build(architecture: Record, device: torch.device) -> Network:
    with device:
        network = Network(architecture)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def training_step(
    network: Network, recipe: Record, mode: Mode, device: torch.device
) -> Callable[[Tensor, Tensor], Tensor]:
    """Returns a function that takes one step and returns the sum of all losses so far."""
    optimiser = Optimiser(network, recipe["optimizer"], dtype_of(mode), mode.graph)
    smoothing = recipe.get("smoothing", 0.0)
    total = torch.zeros((), device=device)

    def plain_loss(images: Tensor, labels: Tensor) -> Tensor:
        logits = network(images.permute(0, 3, 1, 2))
        return functional.cross_entropy(logits.float(), labels, label_smoothing=smoothing)

    loss_of = torch.compile(plain_loss, dynamic=False) if mode.compile else plain_loss

    def step(images: Tensor, labels: Tensor) -> Tensor:
        # Autocast's cache of converted weights would outlive a capture.
        with torch.autocast(device.type, torch.bfloat16, enabled=mode.bf16, cache_enabled=False):
            loss = loss_of(images, labels)
        loss.backward()
        optimiser.step(recipe["rate"])
        return total.add_(loss.detach())

    return Graphed(step) if mode.graph else step


def trainer(case: Record, mode: Mode, device: torch.device, batches: int) -> Callable[[int], None]:
    """Returns a function that takes n steps and waits for them."""
    architecture, recipe = case["network"], case["recipe"]
    feed = Feed(*synthetic(architecture, batches * recipe["batch"], mode, device), recipe)
    network = build(architecture, device)
    network.fold_norms(FrozenNorm)
    step = training_step(network, recipe, mode, device)
    stream = (batch for _ in itertools.count() for batch in feed.epoch())

    def work(n: int) -> None:
        for _ in range(n):
            total = step(*next(stream))
        if not math.isfinite(total.item()):
            raise ArithmeticError("training diverged")

    return work


def for_prediction(network: Network, mode: Mode) -> Network:
    """Folds batch norms and stores the weights in the mode's type, which beats autocast."""
    network.eval().fold_norms(torch.nn.BatchNorm2d)
    network.to(dtype=dtype_of(mode), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.requires_grad_(False)


def predictor(case: Record, mode: Mode, device: torch.device, batch: int) -> Callable[[int], None]:
    """Returns a function that predicts n batches. At batch 1 it waits for each answer."""
    network = for_prediction(build(case["network"], device), mode)
    images = synthetic(case["network"], batch, mode, device)[0].permute(0, 3, 1, 2)
    if mode.onnx:
        return onnx_predictor(network, images.contiguous())
    forward: Callable[[Tensor], Tensor] = network
    if mode.compile:
        forward = torch.compile(network, dynamic=False)
    if mode.graph:
        forward = Graphed(forward)

    def work(n: int) -> None:
        with torch.no_grad() if mode.compile or mode.graph else torch.inference_mode():
            for _ in range(n):
                logits = forward(images)
                if batch == 1:
                    logits.cpu()
        synchronise(device)

    return work


def onnx_predictor(network: Network, images: Tensor) -> Callable[[int], None]:
    import onnxruntime

    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (images[:1],),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            dynamic_axes={"image": {0: "batch"}},
            dynamo=False,
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_free_dimension_override_by_name("batch", len(images))
    session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    inputs = {"image": images.numpy()}

    def work(n: int) -> None:
        for _ in range(n):
            session.run(None, inputs)

    return work

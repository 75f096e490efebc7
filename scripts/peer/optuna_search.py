"""Searches convolutional networks with Optuna and PyTorch on the CPU, within a time.

TPE proposes depth, width, kernels, head, augmentation and learning rate, and a median pruner
stops weak trials. Half of the time goes to that, and half to training the best on the training and
validation images. The clock leaves out importing PyTorch. The result is one line of JSON.
The data is an .npz file with Keras's or MedMNIST's names, or train/CLASS and test/CLASS folders.
"""

import argparse
import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

SIDE, BATCH, TRIALS, REPORTS = 64, 64, 8, 3
Split = tuple[Tensor, Tensor]


def read(path: Path) -> tuple[Split, Split]:
    """Returns the training and the test images (N, C, H, W), with their labels."""
    splits = []
    for names in (("train", "val"), ("test",)):
        if path.is_dir():
            classes = sorted(folder.name for folder in (path / "train").iterdir())
            files = sorted((path / names[0]).glob("*/*"))
            images = [Image.open(f).convert("RGB").resize((SIDE, SIDE), 2) for f in files]
            x = np.stack([np.asarray(image) for image in images])
            y = np.array([classes.index(f.parent.name) for f in files])
        else:
            arrays = np.load(path)
            pairs = [(f"x_{n}", f"y_{n}") for n in names]
            pairs += [(f"{n}_images", f"{n}_labels") for n in names]
            x = np.concatenate([arrays[key] for key, _ in pairs if key in arrays])
            y = np.concatenate([arrays[key].ravel() for _, key in pairs if key in arrays])
        pixels = torch.from_numpy(x.reshape(*x.shape[:3], -1)).permute(0, 3, 1, 2)
        splits.append((pixels, torch.from_numpy(y).long()))
    return splits[0], splits[1]


def propose(trial: optuna.Trial) -> dict[str, Any]:
    trial.suggest_categorical("width", [16, 32, 48])
    trial.suggest_int("stages", 2, 4)
    trial.suggest_int("depth", 1, 2)
    trial.suggest_categorical("kernel", [3, 5])
    trial.suggest_categorical("flatten", [False, True])
    trial.suggest_categorical("flip", [False, True])
    trial.suggest_int("shift", 0, 3)
    trial.suggest_float("dropout", 0, 0.4)
    trial.suggest_float("rate", 1e-3, 2e-2, log=True)
    return trial.params


def network(p: dict[str, Any], channels: int, classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for stage in range(p["stages"]):
        for layer in range(p["depth"]):
            wider = p["width"] << min(stage, 2)
            layers.append(nn.Conv2d(channels, wider, p["kernel"], padding="same", bias=False))
            layers += [nn.MaxPool2d(2)] if layer == 0 else []
            layers += [nn.BatchNorm2d(wider), nn.ReLU()]
            channels = wider
    layers += [] if p["flatten"] else [nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(p["dropout"]), nn.LazyLinear(classes))


def forward(net: nn.Module, pixels: Tensor) -> Tensor:
    x = (pixels.float() / 64 - 2).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        logits: Tensor = net(x)
    return logits.float()


def fit(p: dict[str, Any], split: Split, seconds: float) -> Iterator[nn.Module]:
    """Trains for a time, and yields the network at even intervals."""
    (x, y), began, reported, shift = split, time.perf_counter(), 1, p["shift"]
    net = network(p, x.shape[1], int(y.max()) + 1)
    net(x[:2].float())
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05, fused=True)
    while (position := (time.perf_counter() - began) / seconds) < 1:
        if position * REPORTS > reported:
            reported += 1
            yield net
        picks = torch.randint(len(x), (BATCH,))
        batch, (top, left) = x[picks].float(), torch.randint(2 * shift + 1, (2,)).tolist()
        batch = functional.pad(batch, [shift] * 4, "reflect")
        batch = batch[..., top : top + x.shape[2], left : left + x.shape[3]]
        if p["flip"]:
            batch[::2] = batch[::2].flip(3)
        optimiser.param_groups[0]["lr"] = p["rate"] * min(position / 0.1, (1 - position) / 0.9)
        optimiser.zero_grad()
        loss = functional.cross_entropy(forward(net.train(), batch), y[picks], label_smoothing=0.1)
        torch.autograd.backward(loss)
        optimiser.step()
    yield net


@torch.no_grad()
def accuracy(net: nn.Module, split: Split) -> float:
    answers = torch.cat([forward(net.eval(), x).argmax(1) for x in split[0].split(256)])
    return float((answers == split[1]).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=1)
    args, began = parser.parse_args(), time.perf_counter()
    torch.manual_seed(args.seed)
    (x, y), test = read(args.data)
    order, held = torch.randperm(len(x)), min(len(x) // 5, 1000)
    val, train = (x[order[:held]], y[order[:held]]), (x[order[held:]], y[order[held:]])

    def objective(trial: optuna.Trial) -> float:
        for step, net in enumerate(fit(propose(trial), train, args.seconds / 2 / TRIALS)):
            trial.report(score := accuracy(net, val), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(n_startup_trials=4, seed=args.seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(objective, timeout=args.seconds / 2 - (time.perf_counter() - began))
    *_, net = fit(study.best_params, (x, y), args.seconds - 1 - (time.perf_counter() - began))
    result = {"test_accuracy": accuracy(net, test), "trials": len(study.trials)}
    print(json.dumps({**result, "best": study.best_params, "seconds": time.perf_counter() - began}))


if __name__ == "__main__":
    main()

"""Checks that the peer does the same work as nasgpu: python -m unittest discover scripts/peer"""

import itertools
import math
import unittest

import steps
import tables
import torch
from modes import Mode
from network import Network, Pool
from torch import Tensor

FP32 = Mode.parse("fp32", gpu=False)


def plain_pool(x: Tensor, average: bool, kernel: int, stride: int) -> Tensor:
    def windows(side: int) -> list[slice]:
        cells = math.ceil(side / stride)
        before = max((cells - 1) * stride + kernel - side, 0) // 2
        starts = (i * stride - before for i in range(cells))
        return [slice(max(start, 0), start + kernel) for start in starts]

    reduce = torch.mean if average else torch.max
    rows, columns = map(windows, x.shape)
    return torch.tensor([[reduce(x[r, c]).item() for c in columns] for r in rows])


class PeerTest(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(1)

    def test_pooling_pads_at_the_bottom_and_right(self) -> None:
        sizes = [(1, 1), (2, 7), (4, 5), (6, 3)]
        for average, kernel, stride, size in itertools.product(
            [False, True], range(1, 6), range(1, 4), sizes
        ):
            with self.subTest(average=average, kernel=kernel, stride=stride, size=size):
                x = torch.randn(size)
                got = Pool(average, kernel, stride, (*size, 1))(x[None, None])[0, 0]
                torch.testing.assert_close(got, plain_pool(x, average, kernel, stride))

    def test_folding_keeps_the_logits(self) -> None:
        layers = [
            {"op": "conv", "kernel": 3, "channels": 4, "name": "shared"},
            {"op": "batchnorm"},
            {"op": "conv", "kernel": 1, "channels": 4},
            {"op": "batchnorm"},
            {"op": "relu"},
            {"op": "add", "from": ["relu4", "shared"]},
            {"op": "dense"},
        ]
        network = Network({"input": "5x4x2", "classes": 3, "layers": layers})
        images = torch.randn(6, 2, 5, 4)
        network(images + 1)  # moves the running statistics
        want = network.eval()(images)
        torch.testing.assert_close(steps.for_prediction(network, FP32)(images), want)
        self.assertIsInstance(network.layer("batchnorm3"), torch.nn.Identity)

    def test_an_epoch_shifts_and_mirrors_every_image(self) -> None:
        images = torch.rand(70, 4, 5, 2) + 1
        feed = steps.Feed(images, torch.arange(70), {"batch": 8, "crop": 1, "flip": True})
        seen, labels = map(torch.cat, zip(*feed.epoch(), strict=True))
        self.assertEqual((len(labels), len(labels.unique())), (72, 70))
        moves = set()
        for image, label in zip(seen, labels, strict=True):
            (move,) = (
                (y, x, flip)
                for y, x, flip in itertools.product(range(3), range(3), [[], [1]])
                if feed.padded[label, y : y + 4, x : x + 5].flip(flip).equal(image)
            )
            moves.add(str(move))
        self.assertGreater(len(moves), 12)

    def test_cutout_blanks_one_square_of_each_image(self) -> None:
        recipe = {"batch": 200, "crop": 2, "reflect": True, "cutout": 3}
        ((seen, _),) = steps.Feed(torch.rand(200, 8, 8, 2) + 1, torch.arange(200), recipe).epoch()
        self.assertEqual(set((seen == 0).sum((1, 2, 3)).tolist()), {2 * 4, 2 * 6, 2 * 9})

    def test_ratios_take_the_fastest_rival(self) -> None:
        rates = {"nasgpu": (8, 9), "fp32": (1, 1), "bf16": (2, 0.5), "bf16+compile": (4, 0.5)}
        records: list[dict[str, object]] = [
            {"case": case, "task": "train", "mode": mode, "rate": rate}
            for mode, pair in rates.items()
            for case, rate in zip("ab", pair, strict=True)
        ]
        records.append({"case": "a", "task": "train", "mode": "fp32+compile", "error": "failed"})
        best, uncompiled = tables.ratios(records)
        self.assertEqual(best["cases"], {"a": 2, "b": 9})
        self.assertAlmostEqual(uncompiled["mean"], 6)

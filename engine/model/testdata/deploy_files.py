"""Writes a small data set of each kind of file under the folder given, and one a.jpg."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

root, rng = Path(sys.argv[1]), np.random.default_rng(1)
sideways = Image.Exif()
sideways[0x0112] = 6

for i in range(18):
    coarse = Image.fromarray(rng.integers(0, 256, (6, 6, 4), np.uint8), "CMYK")
    values = np.asarray(coarse.resize((50, 44), Image.Resampling.BICUBIC))
    grey, clear = values[..., 0], values.copy()
    clear[..., 3] = np.where(values[..., 3] > 128, values[..., 3], 0)
    if i % 2:
        clear[..., :3] = 255
    spiked = grey.astype(np.float32) / 100 - 1
    spiked[i, i] = 1e4 if i % 2 else np.nan
    for kind, (name, pixels) in {
        "grey": ("png", grey),
        "colour": (["jpg", "webp", "png"][i % 3], values[..., :3]),
        "clear": ("png", clear),
        "deep": (["png", "tif"][i % 2], grey.astype(np.uint16) * 257),
        "levels": ("png", grey.astype(np.uint16) // 4 + np.uint16(3000 * i)),
        "floats": ("tif", spiked),
    }.items():
        folder = root / kind / str(i % 3)
        folder.mkdir(parents=True, exist_ok=True)
        exif = sideways if kind == "colour" else Image.Exif()
        Image.fromarray(pixels).save(folder / f"{i}.{name}", exif=exif)
Image.fromarray(grey).save(root / "a.jpg")

"""Writes pictures under the folder given, and beside each its size and values as NAME.json."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

root, rng = Path(sys.argv[1]), np.random.default_rng(1)


def expect(name: str, values: Any, tolerance: int = 0) -> None:
    values = np.atleast_3d(np.float32(values))
    described = {"shape": values.shape, "values": values.ravel().tolist(), "tolerance": tolerance}
    (root / f"{name}.json").write_text(json.dumps(described))


def by_tifffile(name: str, values: Any, **options: Any) -> None:
    options.setdefault("planarconfig", "contig")
    stored = values if options["planarconfig"] == "contig" else values.transpose(2, 0, 1)
    tifffile.imwrite(root / name, stored, **{"photometric": "minisblack", **options})
    expect(name, values)


def by_pillow(name: str, values: Any, tolerance: int = 0, **options: Any) -> None:
    Image.fromarray(values).save(root / name, **options)
    with Image.open(root / name) as saved:
        expect(name, np.asarray(saved), tolerance)


noise = rng.uniform(-100, 100, (21, 37, 5))
for kind in ["u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4", "f8"]:
    bands = (noise + (100 if kind[0] == "u" else 0)).astype(kind)
    packed = {"compression": "zlib", "predictor": kind[0] != "f"}
    by_tifffile(f"{kind}-strips.tif", bands, rowsperstrip=8, byteorder=">", **packed)
    by_tifffile(f"{kind}-planes.tif", bands, planarconfig="separate", rowsperstrip=8)
    by_tifffile(f"{kind}-tiles.tif", bands, tile=(16, 16), bigtiff=True, **packed)

pages = (noise + 100).astype(np.uint16)
with tifffile.TiffWriter(root / "pages.tif") as file:
    file.write(pages[..., 0])
    file.write(pages[::2, ::2, 0], subfiletype=1)  # a preview
    file.write(pages[..., 1])
expect("pages.tif", pages[..., :2])

floats = noise[..., 0].astype(np.float32)
by_pillow("lzw-floats.tif", floats, compression="tiff_lzw", tiffinfo={317: 3})
by_pillow("packbits.tif", np.uint8(floats > 50), compression="packbits")
by_pillow("zstd.tif", floats, compression="zstd")

for height, width in [(24, 24), (21, 37)]:
    coarse = Image.fromarray(rng.integers(0, 256, (7, 7, 3), np.uint8))
    colours = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    for subsampling in range(3):
        by_pillow(f"{width}-{subsampling}.jpg", colours, 3, quality=90, subsampling=subsampling)
    by_pillow(f"{width}.webp", colours, 2)
    by_pillow(f"{width}-jpeg.tif", colours, 2, compression="jpeg")
    by_pillow(f"{width}-grey-jpeg.tif", colours[..., 0], 2, compression="jpeg")

"""Writes test files with Pillow and NumPy, and what each should be read as, under the folder given."""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps


def write_images(root: Path) -> None:
    """Saves each kind of picture, and beside it Pillow's 12x16 RGB reading as NAME.rgb."""
    y, x = np.mgrid[:40, :56]
    rgb = Image.fromarray(np.dstack([4 * x, 6 * y, 250 - 2 * x - 3 * y]).astype(np.uint8))
    rgba = rgb.copy()
    rgba.putalpha(Image.fromarray((255 - 4 * x).astype(np.uint8)))

    def save(name: str, image: Image.Image, **options: Any) -> None:
        image.save(root / name, **options)
        with Image.open(root / name) as file:
            upright = ImageOps.exif_transpose(file)
        if upright.mode == "I;16":
            upright = Image.fromarray((np.asarray(upright) / 257 + 0.5).astype(np.uint8))
        small = upright.convert("RGBA").resize((16, 12), Image.Resampling.BILINEAR)
        flat = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
        (root / f"{name}.rgb").write_bytes(flat.convert("RGB").tobytes())

    for kind, modes in {
        "png": "1 L LA P RGB RGBA",
        "jpg": "L RGB CMYK",
        "bmp": "1 L P RGB",
        "tiff": "1 L P RGB RGBA",
        "gif": "L P",
        "webp": "RGB RGBA",
        "ppm": "RGB",
    }.items():
        for mode in modes.split():
            save(f"{mode}.{kind}", (rgba if "A" in mode else rgb).convert(mode))
    deep = Image.fromarray((1100 * x + y).astype(np.uint16))
    save("deep.png", deep)
    save("deep.tiff", deep)
    save("progressive.jpg", rgb, progressive=True)
    save("lossless.webp", rgba, lossless=True)
    save("lzw.tiff", rgb, compression="tiff_lzw")
    save("bad-profile.jpg", rgb, icc_profile=b"nonsense")
    for kind in ["gif", "png"]:
        save(f"animated.{kind}", rgb, save_all=True, append_images=[ImageOps.invert(rgb)])
    for turn in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = turn
        for kind in ["jpg", "png", "tiff", "webp"]:
            save(f"turn{turn}.{kind}", rgb, exif=exif)


def write_arrays(root: Path) -> None:
    """Saves the same examples in each layout. test.rgb holds the test split's pixels."""
    x = np.random.default_rng(1).integers(0, 256, (12, 6, 5, 3), dtype=np.uint8)
    y = np.arange(12) % 3
    (root / "test.rgb").write_bytes(x[9:].tobytes())
    forms: dict[str, tuple[Any, Any]] = {
        "keras": (x, y.astype(np.uint8)),
        "fractions": ((x / 255).astype(np.float32), y.astype(np.float32)),
        "half": ((x / 255).astype(np.float16), y.astype(np.int8)),
        "wide": (x.astype(np.float64), y[:, None]),
        "big-endian": (x.astype(">i4"), y.astype(">i2")),
        "channels-first": (x.transpose(0, 3, 1, 2).copy(), y.astype(str)),
        "opaque": (np.concatenate([x, np.full((12, 6, 5, 1), 255, np.uint8)], 3), y.astype("S")),
        "one-hot": (x, np.eye(3)[y]),
    }
    for name, (a, b) in forms.items():
        np.savez(root / name, x_train=a[:9], y_train=b[:9], x_test=a[9:], y_test=b[9:])
    np.savez_compressed(
        root / "medmnist",
        train_images=x[:9],
        train_labels=y[:9, None],
        test_images=x[9:],
        test_labels=y[9:, None],
    )
    (root / "fortran").mkdir()
    for name, array in {
        "X_train": x[:9],
        "Y_train": np.eye(3)[y[:9]],
        "testX": x[9:],
        "testY": y[9:],
    }.items():
        np.save(root / "fortran" / name, np.asfortranarray(array))


def write_pickles(root: Path) -> None:
    """Saves CIFAR-10 and CIFAR-100 in each protocol. test.rgb holds the test split's pixels."""
    x = np.random.default_rng(1).integers(0, 256, (12, 3072), dtype=np.uint8)
    y, names = [i % 3 for i in range(12)], [b"a", b"b", b"c"]
    (root / "test.rgb").write_bytes(x[9:].reshape(3, 3, -1).transpose(0, 2, 1).tobytes())
    for protocol in range(2, 6):
        for key, files in {
            b"label": ["data_batch_1", "test_batch", "batches.meta"],
            b"fine_label": ["train", "test", "meta"],
        }.items():
            folder = root / f"{key.decode()}{protocol}"
            folder.mkdir()
            train, test = {b"data": x[:9], key + b"s": y[:9]}, {b"data": x[9:], key + b"s": y[9:]}
            for name, content in zip(files, [train, test, {key + b"_names": names}], strict=True):
                (folder / name).write_bytes(pickle.dumps(content, protocol))


for write in [write_images, write_arrays, write_pickles]:
    folder = Path(sys.argv[1]) / write.__name__.removeprefix("write_")
    folder.mkdir()
    write(folder)

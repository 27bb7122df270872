"""Saves one small picture in each of the ways that people's programs do, into pictures/.

A file named colour-* shows (10 x, 15 y, 200 - 8 x) at (x, y), and one named grey-* shows 6 x + 7 y.
Needs Pillow, NumPy, pypng and tifffile.
"""

from pathlib import Path

import numpy as np
import png
import tifffile
from PIL import Image

FOLDER = Path(__file__).with_name("pictures")
y, x = np.mgrid[:12, :20]
colour = np.dstack([10 * x, 15 * y, 200 - 8 * x]).astype(np.uint8)
grey = (6 * x + 7 * y).astype(np.uint8)
rgb, luma = Image.fromarray(colour), Image.fromarray(grey)
palette = rgb.quantize(256)
fine = {"quality": 98, "subsampling": 0}

for name, picture, options in [
    ("colour-plain.png", rgb, {}),
    ("colour-palette.png", palette, {}),
    ("colour-alpha.png", rgb.convert("RGBA"), {}),
    ("colour-plain.jpg", rgb, fine),
    ("colour-progressive.jpg", rgb, {**fine, "progressive": True}),
    ("colour-cmyk.jpg", rgb.convert("CMYK"), fine),
    ("colour-plain.bmp", rgb, {}),
    ("colour-palette.bmp", palette, {}),
    ("colour-alpha.bmp", rgb.convert("RGBA"), {}),
    ("grey-plain.png", luma, {}),
    ("grey-alpha.png", luma.convert("LA"), {}),
    ("grey-16.png", Image.fromarray(grey.astype(np.uint16) * 257), {}),
    ("grey-ink-on-nothing.png", Image.fromarray(np.dstack([0 * grey, 255 - grey])), {}),
    ("grey-plain.jpg", luma, fine),
    ("grey-plain.bmp", luma, {}),
    ("colour-plain.ppm", rgb, {}),
    ("grey-plain.pgm", luma, {}),
    ("colour-lossless.webp", rgb, {"lossless": True}),
    ("colour-animated.webp", rgb, {"lossless": True, "save_all": True, "append_images": [luma]}),
    ("colour-plain.gif", palette, {"interlace": False}),
    ("colour-plain.tif", rgb, {}),
    ("colour-lzw.tif", rgb, {"compression": "tiff_lzw"}),
    ("colour-cmyk.tif", rgb.convert("CMYK"), {}),
    ("grey-float.tif", Image.fromarray(grey.astype(np.float32) / 255), {}),
]:
    picture.save(FOLDER / name, **options)

with open(FOLDER / "colour-16-interlaced.png", "wb") as file:
    writer = png.Writer(20, 12, greyscale=False, bitdepth=16, interlace=True)
    writer.write(file, (colour.astype(int) * 257).reshape(12, -1).tolist())

tifffile.imwrite(FOLDER / "grey-16-tiled.tif", grey.astype(">u2") * 257, tile=(16, 16))
tifffile.imwrite(
    FOLDER / "colour-infrared.tif",
    np.dstack([colour, grey]),
    photometric="rgb",
    extrasamples=["unspecified"],
)

# What a camera stores, for each orientation that it may ask to be shown in.
turn = Image.Transpose
for orientation, stored, suffix in [
    (2, turn.FLIP_LEFT_RIGHT, "png"),
    (3, turn.ROTATE_180, "jpg"),
    (4, turn.FLIP_TOP_BOTTOM, "png"),
    (5, turn.TRANSPOSE, "png"),
    (6, turn.ROTATE_90, "jpg"),
    (7, turn.TRANSVERSE, "png"),
    (8, turn.ROTATE_270, "jpg"),
    (6, turn.ROTATE_90, "tif"),
    (8, turn.ROTATE_270, "webp"),
]:
    exif = Image.Exif()
    exif[0x112] = orientation
    options = {"tif": {}, "webp": {"lossless": True}}.get(suffix, fine)
    rgb.transpose(stored).save(FOLDER / f"colour-exif{orientation}.{suffix}", exif=exif, **options)

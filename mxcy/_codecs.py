"""Image files to pixels and back, with Pillow."""

import io
from typing import Any

import numpy as np

from mxcy.base import MXNetError, import_extra

# Pillow knows more, of which some start other programs.
READABLE = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF")
GREY, COLOR, UNCHANGED = 0, 1, -1


def decode(encoded: Any, flag: int, source: object = "The data", upright: bool = False) -> np.ndarray:
    """Return uint8 pixels of the shape (height, width, channels): grey, RGB, or with `UNCHANGED` as they are stored."""
    pillow = import_extra("PIL.Image", "image")
    try:
        with pillow.open(io.BytesIO(encoded), formats=READABLE) as image:
            if flag == GREY:
                image.draft("L", None)
            return pixels_of(image, flag, upright)
    except pillow.UnidentifiedImageError:
        raise MXNetError(f"{source} is not an image in one of the formats {', '.join(READABLE)}.") from None
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        raise MXNetError(f"{source} cannot be decoded: {error}") from None


def pixels_of(image: Any, flag: int, upright: bool = False) -> np.ndarray:
    """Like `decode`, for a Pillow image. `upright` turns it as its EXIF orientation says."""
    pillow = import_extra("PIL.Image", "image")
    if upright:
        image = import_extra("PIL.ImageOps", "image").exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them.
        image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    stored = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    mode = stored if flag < 0 else "RGB" if flag else "L"
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def encode(pixels: np.ndarray, extension: str, quality: int) -> bytes:
    """Return the file for grey, RGB or RGBA pixels. For PNG, `quality` is the level of compression, up to 9."""
    pillow = import_extra("PIL.Image", "image")
    kind = pillow.registered_extensions().get(extension.lower())
    if kind not in READABLE:
        raise ValueError(f"{extension!r} is not the extension of one of {', '.join(READABLE)}, such as '.jpg'.")
    if pixels.dtype != np.uint8:
        pixels = np.rint(pixels).clip(0, 255).astype(np.uint8)
    image = pillow.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., : 3 if kind == "JPEG" else 4])
    file = io.BytesIO()
    image.save(file, kind, **({"compress_level": min(quality, 9)} if kind == "PNG" else {"quality": quality}))
    return file.getvalue()


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """Turn RGB into OpenCV's order, BGR, or back."""
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.shape[2] > 2 else pixels

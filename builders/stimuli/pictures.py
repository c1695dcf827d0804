"""Pictures scaled to fit the screen and centred on black."""

import hashlib
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from PIL import ExifTags, Image, ImageOps

from builders.core.errors import InputError
from builders.core.files import require_file
from builders.core.screen import Screen

PLACEMENT = ["shown_x", "shown_y", "shown_width", "shown_height"]
MAX_MEGAPIXELS = 89

_DEEP_GREYS = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_TWELVE_BITS = 4095
# Python's filters of warnings are shared between threads.
_OPENING = threading.Lock()


@dataclass(frozen=True)
class Placement:
    """Where a picture lies on the screen, in whole pixels."""

    x: int
    y: int
    width: int
    height: int


def fit(width: int, height: int, within: Placement) -> Placement:
    scale = min(within.width / width, within.height / height)
    shown_width, shown_height = (max(1, round(side * scale)) for side in (width, height))
    x, y = (within.width - shown_width) // 2, (within.height - shown_height) // 2
    return Placement(within.x + x, within.y + y, shown_width, shown_height)


def whole(screen: Screen) -> Placement:
    return Placement(0, 0, screen.width_px, screen.height_px)


def with_placement(rows: pl.DataFrame, within: Placement) -> pl.DataFrame:
    """Add the `shown_` columns for each row's `picture_width` and `picture_height`."""
    sides = ["picture_width", "picture_height"]
    sizes = rows.select(sides).drop_nulls().unique().rows()
    placements = pl.DataFrame(
        [(*size, *vars(fit(size[0], size[1], within)).values()) for size in sizes],
        dict.fromkeys([*sides, *PLACEMENT], pl.Int64),
        orient="row",
    )
    return rows.join(placements, on=sides, how="left", maintain_order="left")


def box_on_screen() -> list[pl.Expr]:
    """The `box_` columns moved from the picture's pixels to the screen's."""
    moved = []
    for start, side in (("x", "width"), ("y", "height")):
        scale = pl.col(f"shown_{side}") / pl.col(f"picture_{side}")
        moved += [
            (pl.col(f"box_{start}") * scale + pl.col(f"shown_{start}")).round(2),
            (pl.col(f"box_{side}") * scale).round(2),
        ]
    return moved


def open_picture(path: Path, *, upright: bool) -> Image.Image:
    """`upright` turns a photograph as its camera noted. COCO's boxes ignore that note."""
    with _opened(path) as file:
        picture = ImageOps.exif_transpose(file) if upright else file
        if picture.mode in _DEEP_GREYS:
            picture = _in_eight_bits(picture, file, path)
        if not picture.has_transparency_data:
            return picture.convert("RGB")
        layer = picture.convert("RGBA")
    shown = Image.alpha_composite(Image.new("RGBA", layer.size, "black"), layer).convert("RGB")
    if shown.getbbox() is None and len(set(layer.getchannel("A").getextrema())) > 1:
        raise InputError(
            f"{path} is black on a transparent ground, and pictures are shown on black. Save it "
            "with the background that it should have."
        )
    return shown


def is_deep_grey(path: Path) -> bool:
    """Whether it is grey with over 8 bits a pixel, and not 8 bits that were saved as 16."""
    with _opened(path) as file:
        if file.mode.startswith("I;16"):
            return bool(np.asarray(file).max() > 255)
        return file.mode in _DEEP_GREYS


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = f"{path} has over {MAX_MEGAPIXELS} megapixels, which is the limit. Scale it down."
    try:
        with _OPENING, warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            file = Image.open(require_file(path))
        with file:
            if file.width * file.height > MAX_MEGAPIXELS * 1_000_000:
                raise InputError(too_large)
            yield file
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's readers raise all three.
        raise InputError(f"{path} cannot be read as a picture: {error}") from error


def _in_eight_bits(picture: Image.Image, file: Image.Image, path: Path) -> Image.Image:
    """Pillow's own conversion would make every level above 255 white."""
    levels, tags = np.asarray(picture, np.float32), getattr(file, "tag_v2", {})
    lowest, highest = levels.min(), levels.max()
    if picture.mode.startswith("I;16") or (picture.mode, file.format) == ("I", "PPM"):
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, [16])[0] - 1
        if 0 < highest <= _TWELVE_BITS < white:
            raise InputError(
                f"{path} has 16 bits a pixel, but no level above {highest:g} of {white}. It "
                "probably holds 8, 10 or 12 bits, and does not say which level is white. Save it "
                "with 8 bits, as it was shown."
            )
    elif lowest >= 0 and highest <= 255:
        white = 1 if picture.mode == "F" and highest <= 1 else 255
    else:
        raise InputError(
            f"{path} has grey levels from {lowest:g} to {highest:g}, and does not say which is "
            "white. Save it as a PNG."
        )
    grey = Image.fromarray(np.rint(levels * (255 / white)).astype(np.uint8))
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # TIFF's "white is zero".
        grey = ImageOps.invert(grey)
    if (clear := picture.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(levels != clear))
    return grey


def pixel_hash(picture: Image.Image) -> str:
    """The same for the same picture under another name, format or metadata."""
    return hashlib.sha256(repr(picture.size).encode() + picture.tobytes()).hexdigest()


def on_screen(
    picture: Image.Image, screen: Screen, placement: Placement | None = None
) -> Image.Image:
    placement = placement or fit(*picture.size, whole(screen))
    canvas = Image.new("RGB", (screen.width_px, screen.height_px), "black")
    shown = picture.resize((placement.width, placement.height), Image.Resampling.LANCZOS)
    canvas.paste(shown, (placement.x, placement.y))
    return canvas


def jpeg_bytes(picture: Image.Image, quality: int = 92) -> bytes:
    """With no metadata, which can hold a photographer's name, place and date."""
    buffer = io.BytesIO()
    bare = picture.convert("RGB")  # A copy
    bare.info = {}
    bare.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()

"""Pictures scaled to fit the screen and centred on black."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from PIL import Image, ImageOps

from builders.core.errors import InputError
from builders.core.files import require_file
from builders.core.screen import Screen

PLACEMENT = ["shown_x", "shown_y", "shown_width", "shown_height"]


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
    try:
        with Image.open(require_file(path)) as file:
            picture = ImageOps.exif_transpose(file) if upright else file
            if not picture.has_transparency_data:
                return picture.convert("RGB")
            black = Image.new("RGBA", picture.size, "black")
            return Image.alpha_composite(black, picture.convert("RGBA")).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as a picture: {error}") from error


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
    Image.frombytes("RGB", picture.size, picture.tobytes()).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()

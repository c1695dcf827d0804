"""Pictures and audio of stimuli, from their sources into the frozen folder and the release."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from PIL import Image

from builders.core.errors import CheckFailed, InputError, some
from builders.core.files import file_stem, sha256
from builders.core.progress import log, track
from builders.core.screen import Screen
from builders.core.sheets import write_sheet
from builders.curation.dealing import in_several_splits
from builders.curation.rules import KEPT
from builders.stimuli.copies import copies
from builders.stimuli.licences import AUDIO_RELEASABLE
from builders.stimuli.own import picture_facts
from builders.stimuli.pictures import (
    PLACEMENT,
    Placement,
    is_deep_grey,
    jpeg_bytes,
    on_screen,
    open_picture,
)
from builders.study.prepare.frozen import Freezer, Frozen

MISSING_PICTURES = "missing_pictures.csv"
PICTURE_GROUP = "picture_group"
"""A column that is the same for all copies of a picture, where splits were dealt by it."""
_PART_ROWS = 200

Row = dict[str, Any]


def picture_name(stimulus_id: str) -> str:
    return f"images/{file_stem(stimulus_id)}.jpg"


def audio_name(stimulus_id: str) -> str:
    return f"audio/{file_stem(stimulus_id)}.wav"


def freeze_pictures(
    freezer: Freezer, stimuli: pl.DataFrame, screen: Screen, *, upright: bool
) -> None:
    """Fit the picture of each kept stimulus that has a `picture_path`."""

    def freeze(row: Row) -> None:
        name, source = picture_name(row["stimulus_id"]), Path(row["picture_path"])
        is_reused = freezer.reuse(name, sha256(source), screen.width_px, screen.height_px)
        # Version 0.1.0 froze deep greys as white, but what people have met must stay.
        if not is_reused or (not is_met and is_deep_grey(source)):
            (freezer.root / name).write_bytes(_fitted(row, screen, upright))

    is_met = freezer.study.has_recordings()
    rows = stimuli.filter(KEPT).drop_nulls("picture_path").to_dicts()
    with ThreadPoolExecutor(4) as pool:
        list(track(pool.map(freeze, rows), "Fitting pictures", len(rows)))
    missing = stimuli.filter(KEPT, pl.col("picture_path").is_null()).drop_nulls("picture_file")
    if missing.height:
        write_sheet(freezer.root / MISSING_PICTURES, missing.select("stimulus_id", "picture_file"))


def _fitted(row: Row, screen: Screen, upright: bool) -> bytes:
    picture = open_picture(Path(row["picture_path"]), upright=upright)
    return jpeg_bytes(on_screen(picture, screen, Placement(*(row[side] for side in PLACEMENT))))


def require_unshared_pictures(stimuli: pl.DataFrame) -> None:
    """A picture in two splits lets a model be tested on what it was trained on."""
    kept = stimuli.filter(KEPT)
    leaking = pl.any_horizontal(
        pl.col(identity).is_in(in_several_splits(kept, identity))
        for identity in ("picture_id", "picture_hash")
    )
    if (rows := kept.filter(leaking).sort("picture_hash", "picture_id", "stimulus_id")).height:
        names = rows.select(pl.format("{} ({})", "stimulus_id", "split")).to_series()
        raise CheckFailed(
            f"These stimuli show the same picture in different splits: {some(names, 10)}. "
            "Give all stimuli of one picture the same split."
        )


def with_picture_groups(stimuli: pl.DataFrame) -> pl.DataFrame:
    """Add `PICTURE_GROUP`: the lowest `picture_hash` among the copies of each of COCO's pictures."""
    paths = dict(stimuli.select("picture_hash", "picture_path").drop_nulls().iter_rows())
    lowest = {digest: digest for digest in paths}
    for pair in copies(sorted(paths), lambda key: open_picture(Path(paths[key]), upright=False)):
        low, high = sorted(lowest[digest] for digest in pair)
        lowest = {digest: low if group == high else group for digest, group in lowest.items()}
    return stimuli.with_columns(pl.col("picture_hash").replace(lowest).alias(PICTURE_GROUP))


@dataclass(frozen=True)
class Media:
    """Frozen files, or for a study with nothing to prepare, the user's own."""

    stimuli: pl.DataFrame
    screen: Screen
    frozen: Frozen | None

    def picture(self, stimulus_id: str) -> bytes | None:
        """As it was shown, if it may be released."""
        row = self.stimuli.row(by_predicate=pl.col("stimulus_id") == stimulus_id, named=True)
        return self._picture(row) if row["picture_releasable"] else None

    def picture_shards(self) -> Iterator[pl.DataFrame]:
        return media_shards(self.stimuli.filter(KEPT, "picture_releasable"), "image", self._picture)

    def audio_shards(self) -> Iterator[pl.DataFrame]:
        return media_shards(self.stimuli.filter(KEPT, AUDIO_RELEASABLE), "audio", self._audio)

    def picture_alone(self, row: Row) -> Image.Image:
        """Without the rest of its screen, and whatever its licence."""
        if not self.frozen:
            return open_picture(Path(row["picture_path"]), upright=True)
        x, y, width, height = (row[side] for side in PLACEMENT)
        with Image.open(io.BytesIO(self._picture(row))) as shown:
            return shown.crop((x, y, x + width, y + height))

    def report_left_out(self) -> None:
        shown = self.stimuli.filter(KEPT).drop_nulls("picture_hash")
        if left_out := shown.filter(~pl.col("picture_releasable"))["picture_id"].n_unique():
            log.info(
                "%d of %d pictures may not be released, even in a figure, because their "
                "licence is unknown or forbids a resized copy.",
                left_out,
                shown["picture_id"].n_unique(),
            )
        if "audio_releasable" not in self.stimuli.columns:
            return
        heard = self.stimuli.filter(KEPT).drop_nulls("audio_ms")["audio_releasable"]
        if not heard.all():
            log.info(
                "%d of %d audio clips are left out of the release, because they are a person's "
                "voice and no licence for it is known to allow a copy. If the speaker agrees, set "
                "[stimuli] audio_license and audio_credit.",
                (~heard).sum(),
                len(heard),
            )

    def _picture(self, row: Row) -> bytes:
        if self.frozen:
            return (self.frozen.root / picture_name(row["stimulus_id"])).read_bytes()
        return _fitted(row, self.screen, upright=True)

    def _audio(self, row: Row) -> bytes:
        if self.frozen:
            return (self.frozen.root / audio_name(row["stimulus_id"])).read_bytes()
        return read_audio(row)


def read_audio(stimulus: Row) -> bytes:
    from builders.speech.sound import read_sound

    return read_sound(Path(stimulus["audio_path"])).wav_bytes()


def media_shards(
    stimuli: pl.DataFrame, column: str, read: Callable[[Row], bytes]
) -> Iterator[pl.DataFrame]:
    """Give the stimuli in parts, each with the file that `read` makes of its row."""
    for rows in stimuli.sort("stimulus_id").iter_slices(_PART_ROWS):
        yield with_media(rows, column, [read(row) for row in rows.iter_rows(named=True)])


def with_media(rows: pl.DataFrame, column: str, files: list[bytes]) -> pl.DataFrame:
    """Add a column of the kind that `datasets` decodes as a picture or as audio."""
    cells = pl.struct(bytes=pl.Series(files, dtype=pl.Binary), path=pl.lit(None, pl.String))
    return rows.with_columns(cells.alias(column))


def with_coco_pictures(stimuli: pl.DataFrame, folders: Sequence[Path]) -> pl.DataFrame:
    """Add `picture_path` and `picture_hash`, null where a picture is not needed or not there."""
    names = stimuli.filter(KEPT)["picture_file"].unique().sort()
    found = {n: str(path) for n in names for f in folders if (path := f / Path(n).name).is_file()}
    if missing := [name for name in names if name not in found]:
        log.warning(
            "%d of %d pictures are not in %s: %s. Their stimuli are prepared without them; "
            "frozen/%s lists them all. Add them and run `prepare` again.",
            len(missing), len(names), " or ".join(map(str, folders)), some(missing, 3), MISSING_PICTURES,
        )  # fmt: skip
    paths = pl.col("picture_file").replace_strict(found, default=None, return_dtype=pl.String)
    stimuli = stimuli.with_columns(picture_path=paths)
    stimuli = stimuli.join(
        picture_facts(stimuli["picture_path"], upright=False),
        on="picture_path",
        how="left",
        suffix="_found",
        maintain_order="left",
    )
    sides = ("picture_width", "picture_height")
    resized = stimuli.filter(pl.any_horizontal(pl.col(s) != pl.col(f"{s}_found") for s in sides))
    if resized.height:
        raise InputError(
            f"{some(resized['picture_path'].unique().sort(), 3)}: the size differs from the "
            "annotations', so boxes would be misplaced. Use COCO's original pictures."
        )
    stimuli = stimuli.with_columns(pl.coalesce(s, f"{s}_found") for s in sides)
    return stimuli.drop(f"{s}_found" for s in sides)


@dataclass(frozen=True)
class Stimuli:
    """What a build knows of the stimuli."""

    table: pl.DataFrame
    media: Media
    extras: Mapping[str, pl.DataFrame]
    """The dataset's other tables about them, such as word times."""

"""EyeLink ASC. One pass reads all but the samples; a second reads those, block by block."""

import re

from builders.recordings.eyelink import asc_events, messages
from builders.recordings.eyelink.asc_blocks import block_table, find_blocks
from builders.recordings.eyelink.asc_lines import read_outline
from builders.recordings.eyelink.asc_samples import read_samples
from builders.recordings.recording import SAMPLES, Recording
from builders.recordings.source import Source

_KEYWORD_LINE = re.compile(
    rb"^(\xef\xbb\xbf)?(\*\* CONVERTED FROM|(MSG|START)[ \t]+\d|E(FIX|SACC|BLINK) [LR] )", re.M
)
_SAMPLES_ONLY = re.compile(rb"(\xef\xbb\xbf)?\d+(\.\d+)?(\t *(-?\d+\.\d|\.)){3}\s")


def recognises(head: bytes) -> bool:
    return bool(_KEYWORD_LINE.search(head) or _SAMPLES_ONLY.match(head))


def read(source: Source) -> list[Recording]:
    warnings: list[str] = []
    outline = read_outline(source, warnings)
    blocks = find_blocks(outline, warnings)
    blinks = asc_events.blinks(outline)
    logged = asc_events.messages(outline)
    wanted = source.samples and outline.first_samples
    recording = Recording(
        source=source.path,
        label=source.name,
        format="eyelink-asc",
        samples=read_samples(source, blocks, warnings) if wanted else SAMPLES.to_frame(),
        fixations=asc_events.fixations(outline),
        saccades=asc_events.saccades(outline, blinks),
        blinks=blinks,
        messages=messages.message_table(logged, source.message_offsets),
        buttons=asc_events.buttons(outline),
        calibrations=messages.validations(logged, source),
        drift_checks=messages.drift_checks(logged, source),
        blocks=block_table(blocks),
        screen_px=messages.screen_size(logged, [block.line for block in blocks], source),
        tracker=messages.tracker_model(outline.having("**")["text"]),
        began=messages.recording_date(outline.having("**")["text"]),
        warnings=tuple(warnings),
    )
    return [recording]

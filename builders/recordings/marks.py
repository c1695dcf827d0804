"""What a trial's messages and buttons say: its variables, and when its markers occurred."""

import re

import polars as pl

from builders.recordings.bounds import matching, states_of
from builders.recordings.recording import Recording, file_name_alone
from builders.recordings.settings import Moment, TrialSettings

MARKS = pl.Schema({"trial": pl.UInt32, "name": pl.String, "time_ms": pl.Float64})
VARIABLES = pl.Schema({"trial": pl.UInt32, "name": pl.String, "value": pl.String})


def find_marks(recording: Recording, settings: TrialSettings) -> pl.DataFrame:
    """A row for each time that a moment's or flag's message, button or value occurs, in logged order."""
    # A variable called "response" must not pass for the message of that name.
    messages = recording.messages.filter(~matching(recording.messages, settings.variables))
    presses = recording.buttons.filter("pressed")
    found = [MARKS.to_frame()]
    for name, source in settings.sources.items():
        if source.message:
            rows = messages.filter(matching(messages, source.message))
        elif isinstance(source, Moment) and source.button is not None:
            rows = presses if source.button == "any" else presses.filter(button=source.button)
        elif isinstance(source, Moment) and source.column:
            rows = recording.states.filter(
                states_of(recording.states, source.column, source.equals)
            )
        else:
            continue
        found.append(rows.select("trial", pl.lit(name).alias("name"), "time_ms"))
    return pl.concat(found)


def find_variables(recording: Recording, settings: TrialSettings) -> pl.DataFrame:
    """A row for each trial's variable. Later rows overrule earlier ones.

    They come from the file's name, its trial columns, the first value of its other columns, named
    groups in the study's patterns, and messages that set a variable.
    """
    assert recording.trials is not None
    columns = recording.trials.select("trial", file=pl.lit(file_name_alone(recording.source)))
    stated = [
        table.unpivot(index="trial", variable_name="name").cast(VARIABLES)
        for table in (columns, recording.trials)
    ]
    first_values = recording.states.drop_nulls().filter(
        pl.struct("trial", "name").is_first_distinct()
    )
    stated.append(first_values.select(VARIABLES.names()))
    markers = [settings.start.message, *(s.message for s in settings.sources.values())]
    naming = [re.compile(pattern) for pattern in markers if pattern and "(?P<" in pattern]
    setter = re.compile(settings.variables)
    logged: list[tuple[int, str, str]] = []
    for trial, text in recording.messages.select("trial", "text").iter_rows():
        if match := setter.search(text):
            logged.append((trial, match[1], match[2]))
            continue
        for match in filter(None, (pattern.search(text) for pattern in naming)):
            logged.extend((trial, name, value) for name, value in match.groupdict().items())
    variables = pl.concat([*stated, pl.DataFrame(logged, VARIABLES, orient="row")])
    return variables.with_columns(pl.col("value").str.strip_chars().replace(["", "."], None))

"""`gazepack VERB`: commands that serve every dataset."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

import builders
from builders.cli import output
from builders.cli.options import AsJson, Out, ReleaseFolder, new_app
from builders.core.errors import CheckFailed, InputError

RecordingFile = Annotated[Path, typer.Argument(help="An eye tracker's file.")]
NewFolder = Annotated[Path, typer.Option(help="A new or empty folder.")]
ScreenSize = Annotated[
    str | None,
    typer.Option(
        help="Such as 1920x1080; for degrees, add width and distance in mm: 1920x1080,530,600."
    ),
]
Settings = Annotated[
    Path | None, typer.Option(help="Read with this study's [screen] and [recordings].")
]


def tools_app() -> typer.Typer:
    app = new_app("Build, check and share gaze-and-language datasets.")

    @app.command()
    def inspect(
        file: RecordingFile,
        screen: ScreenSize = None,
        study: Settings = None,
        as_json: AsJson = False,
    ) -> None:
        """Show what a recording holds, to write its study.toml from."""
        output.show_recordings(builders.inspect(file, **_reading_options(screen, study)), as_json)

    @app.command()
    def convert(
        file: RecordingFile, out: NewFolder, screen: ScreenSize = None, study: Settings = None
    ) -> None:
        """Write a recording as plain Parquet tables."""
        print(f"Wrote {builders.convert(file, out, **_reading_options(screen, study))}")

    @app.command()
    def audit(
        release: ReleaseFolder,
        study: Annotated[
            Path | None, typer.Option(help="Also rebuild this study, and compare bytes.")
        ] = None,
        as_json: AsJson = False,
    ) -> None:
        """Check a release, with no need of its study."""
        report = builders.audit(release, study)
        output.show_report(report, as_json)
        raise typer.Exit(0 if report.ok else CheckFailed.exit_status)

    @app.command()
    def withdraw(
        study: Annotated[Path, typer.Argument(help="The study's folder.")],
        participant: Annotated[
            str, typer.Argument(help="Your label for them, or their pseudonym.")
        ],
        version: Annotated[str, typer.Option(help="A new version, for the release without them.")],
        out: Out = None,
        as_json: AsJson = False,
    ) -> None:
        """Record that a participant has left, and rebuild without them."""
        output.show_withdrawal(builders.withdraw(study, participant, version, out), as_json)

    return app


def _reading_options(screen: str | None, study: Path | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if study:
        from builders.pipeline.sessions import reading_options
        from builders.pipeline.study import load_reading_settings

        options = reading_options(load_reading_settings(study))
    if screen:
        if not (match := re.fullmatch(r"(\d+)[xX](\d+)(?:,(\d+\.?\d*),(\d+\.?\d*))?", screen)):
            raise InputError(f"--screen is '{screen}'. Write 1920x1080, or 1920x1080,530,600.")
        width_mm, distance_mm = (float(size) if size else None for size in match.groups()[2:])
        options["screen"] = builders.Screen(
            int(match[1]), int(match[2]), width_mm, None, distance_mm
        )
    return options

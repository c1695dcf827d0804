"""`python -m builders.<dataset> VERB`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from builders.cli import output
from builders.cli.options import AsJson, Out, new_app
from builders.core.errors import CheckFailed
from builders.pipeline.registry import DATASETS
from builders.pipeline.verbs import Verbs

NewStudy = Annotated[Path, typer.Argument(help="The folder to write.")]
StudyFolder = Annotated[
    Path | None, typer.Argument(help="The study's folder; raw/<dataset> if not given.")
]
Jobs = Annotated[int | None, typer.Option(min=1, help="Recordings to read at once.")]
Published = Annotated[Path, typer.Argument(help="The folder that holds the authors' files.")]


def dataset_app(name: str) -> typer.Typer:
    app, verbs = new_app(DATASETS[name]), Verbs(name)

    @app.command()
    def init(study: NewStudy) -> None:
        """Write a commented study.toml with the paper's settings."""
        print(f"Wrote {verbs.init(study)}. Edit it, then run `prepare`.")

    @app.command()
    def example(
        study: NewStudy,
        participants: Annotated[int, typer.Option(min=1)] = 6,
        trials: Annotated[int, typer.Option(min=1, help="For each participant.")] = 24,
        seed: Annotated[int, typer.Option(min=0)] = 0,
    ) -> None:
        """Write a complete synthetic study."""
        print(f"Wrote a synthetic study to {verbs.example(study, participants, trials, seed)}.")

    @app.command()
    def prepare(
        study: StudyFolder = None,
        top_up: Annotated[
            bool, typer.Option("--top-up", help="Add lists for stimuli left short.")
        ] = False,
        as_json: AsJson = False,
    ) -> None:
        """Make and freeze all that the experiment needs."""
        output.show_prepared(verbs.prepare(study, top_up), as_json)

    @app.command()
    def check(study: StudyFolder = None, jobs: Jobs = None, as_json: AsJson = False) -> None:
        """Say what is missing or suspect in the recordings so far."""
        found = verbs.check(study, jobs)
        output.show_checkup(found, as_json)
        raise typer.Exit(0 if found.ok else CheckFailed.exit_status)

    @app.command()
    def build(
        study: StudyFolder = None, out: Out = None, jobs: Jobs = None, as_json: AsJson = False
    ) -> None:
        """Build, validate and audit the release."""
        output.show_release(verbs.build(study, out, jobs), as_json)

    if name in _IMPORTS:
        app.command("import")(_IMPORTS[name])
    return app


def _import_refcoco_gaze(
    folder: Published,
    out: Out = None,
    publishable: Annotated[
        bool,
        typer.Option("--publishable", help="Leave out word times that may be the test split's."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make an audited release of the authors' published files."""
    release = Verbs("refcoco_gaze").import_(folder, out, publishable=publishable)
    output.show_release(release, as_json)


def _import_foil_disagreement(
    folder: Published,
    out: Out = None,
    true_means: Annotated[
        str | None, typer.Option(help="agree or disagree: what True means in the labels.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make an audited release of the authors' published files."""
    release = Verbs("foil_disagreement").import_(folder, out, true_means=true_means)
    output.show_release(release, as_json)


_IMPORTS: dict[str, Callable[..., None]] = {
    "refcoco_gaze": _import_refcoco_gaze,
    "foil_disagreement": _import_foil_disagreement,
}

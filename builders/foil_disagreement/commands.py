"""The verbs whose options are FOIL-disagreement's own, for Python and the command line alike."""

from pathlib import Path
from typing import Annotated

import typer

from builders.pipeline.arguments import Out, Published
from builders.pipeline.verbs import Verbs


def import_(
    folder: Published,
    out: Out = None,
    true_means: Annotated[
        str | None, typer.Option(help="agree or disagree: what True means in the labels.")
    ] = None,
) -> Path:
    """Make an audited release of the authors' published files."""
    return Verbs("foil_disagreement").import_(folder, out, true_means=true_means)


COMMANDS = (import_,)

"""The verbs whose options are RefCOCO-Gaze's own, for Python and the command line alike."""

from pathlib import Path
from typing import Annotated

import typer

from builders.pipeline.arguments import Out, Published
from builders.pipeline.verbs import Verbs


def import_(
    folder: Published,
    out: Out = None,
    publishable: Annotated[
        bool,
        typer.Option("--publishable", help="Leave out word times that may be the test split's."),
    ] = False,
) -> Path:
    """Make an audited release of the authors' published files."""
    return Verbs("refcoco_gaze").import_(folder, out, publishable=publishable)


COMMANDS = (import_,)

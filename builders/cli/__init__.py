"""The command line. Exit status: 0 done, 1 the data failed a check, 2 the call or a file is wrong."""

import logging
import sys

from builders.cli.dataset_commands import dataset_app
from builders.cli.tool_commands import tools_app
from builders.core.errors import GazepackError, InputError
from builders.core.progress import log
from builders.core.workers import tune_process
from builders.recipe.registry import installed


def main(dataset: str | None = None) -> None:
    """`python -m builders.<dataset>`, or with no dataset, `gazepack`."""
    tune_process()
    app = dataset_app(dataset) if dataset else tools_app()
    if not dataset:
        for name in installed():
            app.add_typer(dataset_app(name), name=name, rich_help_panel="Datasets")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except GazepackError as error:
        _stop(str(error), error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"{place}{error.strerror or error}.", InputError.exit_status)


def _stop(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)

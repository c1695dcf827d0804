"""What commands have in common."""

from importlib.metadata import version
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def new_app(description: str) -> typer.Typer:
    app = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_before_any_command)
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"gazepack {version('gazepack')}")
        raise typer.Exit


def _before_any_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show gazepack's version.")
    ] = False,
) -> None:
    pass

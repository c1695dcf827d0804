"""`gazepack VERB`: commands that serve every dataset."""

import typer

from builders.cli import output
from builders.cli.options import AsJson, ReleaseFolder, new_app
from builders.core.errors import CheckFailed
from builders.pipeline import verbs


def tools_app() -> typer.Typer:
    app = new_app("Build, check and share gaze-and-language datasets.")

    @app.command()
    def audit(release: ReleaseFolder, as_json: AsJson = False) -> None:
        """Check a release, with no access to its study."""
        report = verbs.audit(release)
        output.show_report(report, as_json)
        raise typer.Exit(0 if report.ok else CheckFailed.exit_status)

    return app

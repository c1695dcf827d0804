"""Opening a release for work that trusts its manifest."""

from pathlib import Path

from builders.core.errors import CheckFailed, listed
from builders.core.files import differences
from builders.release.folder import Release


def open_intact(root: Path) -> Release:
    release = Release(root)
    if faults := differences(root, release.manifest["files"]):
        heading = f"{root} is not as its manifest lists it. Build or download it again."
        raise CheckFailed(listed(heading, faults[:10]))
    return release

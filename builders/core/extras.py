"""Libraries that only some users need, and what to tell those who lack them."""

import importlib
from types import ModuleType

from builders.core.errors import InputError


def require_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of pyproject.toml's extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which comes with the '{extra}' extra ({error}). "
            f'In a clone of gazepack, run: pip install ".[{extra}]"'
        ) from error

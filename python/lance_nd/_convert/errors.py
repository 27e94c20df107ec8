"""Saying what a conversion failed on."""

from typing import NoReturn


def raise_about(subject: str, error: TypeError | ValueError) -> NoReturn:
    """Raise a conversion error again, with the name of what was being converted."""
    if isinstance(error, UnicodeError) and hasattr(error, "reason"):
        error.reason = f"{error.reason} in {subject}"
        raise error
    kind = TypeError if isinstance(error, TypeError) else ValueError
    raise kind(f"{subject}: {error}") from error

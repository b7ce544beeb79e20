"""Local folders and storage URLs, behind fsspec."""

from typing import Any

from .errors import PairsmithError


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def open_storage(location: str) -> tuple[Any, str]:
    """The file system that holds `location`, and the path on it."""
    import fsspec

    # Other builds change shared storage at any time, so listings must not be remembered.
    options = {"use_listings_cache": False} if is_url(location) else {}
    try:
        files, path = fsspec.url_to_fs(location, **options)
    except (ImportError, ValueError) as error:
        scheme = location.partition("://")[0]
        raise PairsmithError(
            f"{scheme}:// cannot be opened: {error}. For S3, install the `s3` extra."
        ) from None
    return files, path.rstrip("/")

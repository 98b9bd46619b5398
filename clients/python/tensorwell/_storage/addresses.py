"""Telling an address, such as s3://bucket/model, from a path on this machine."""

import os
import re

BUCKET_SCHEMES = ("s3", "gs", "az")


def scheme_of(path: str | os.PathLike[str]) -> str | None:
    # A Path has made the two slashes one. A single letter is a Windows drive.
    match = re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/", os.fspath(path))
    return match[1].lower() if match else None


def in_bucket(path: str | os.PathLike[str]) -> bool:
    return scheme_of(path) in BUCKET_SCHEMES


def canonical(path: str | os.PathLike[str]) -> str:
    """The same text for every name of one file or folder."""
    if scheme := scheme_of(path):
        steps = filter(None, os.fspath(path).partition(":")[2].split("/"))
        return f"{scheme}://{'/'.join(steps)}"
    return os.path.realpath(path).replace(os.sep, "/")

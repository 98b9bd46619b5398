"""obstore, the library for S3, Google Cloud Storage and Azure: its settings and its errors."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from obstore.exceptions import BaseError, PreconditionError
from obstore.store import ObjectStore, from_url

from tensorwell._errors import TransportError, UsageError, file_changed
from tensorwell._web.retries import LONGEST_BACKOFF, STORAGE_RETRIES

_LONGEST_REQUEST = timedelta(minutes=5)
"""It holds one piece of a file, and may share a slow line with several others."""
_ENDPOINTS = {
    "s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "gs": ("GOOGLE_BASE_URL",),
    "az": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
}
_KEYS = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "gs": "GOOGLE_SERVICE_ACCOUNT_KEY or GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
}
_S3_IDENTITIES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_METADATA_ENDPOINT",
    "AWS_SKIP_SIGNATURE",
)


def open_store(scheme: str, bucket: str) -> ObjectStore:
    if not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        raise UsageError(f"not a valid address: write {scheme}://BUCKET, then any /path")
    setting = next((name for name in _ENDPOINTS[scheme] if name in os.environ), None)
    endpoint = os.environ[setting] if setting else ""
    if setting and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
        raise UsageError(f"{setting} must be a URL, such as https://storage.example:9000")
    # The library would ask Amazon's metadata service, and hand its answer to this other server.
    if setting and scheme == "s3" and not any(map(os.environ.get, _S3_IDENTITIES)):
        remedy = f"set {_KEYS[scheme]}, or AWS_SKIP_SIGNATURE=true for a public bucket"
        raise UsageError(f"there is no key for {endpoint}; {remedy}")
    options: dict[str, Any] = {
        "client_options": {"allow_http": endpoint.startswith("http:"), "timeout": _LONGEST_REQUEST},
        "retry_config": {
            "max_retries": STORAGE_RETRIES,
            "retry_timeout": 2 * _LONGEST_REQUEST,
            "backoff": {"max_backoff": timedelta(seconds=LONGEST_BACKOFF)},
        },
    }
    try:
        return from_url(f"{scheme}://{bucket}", **options)
    except BaseError as error:
        raise UsageError(f"{scheme}://{bucket}: {_gist(error)}; check {_KEYS[scheme]}") from None


@contextmanager
def asking(address: str) -> Iterator[None]:
    """Raise the library's errors as this package's."""
    try:
        yield
    except PreconditionError:
        raise file_changed(address) from None
    except FileNotFoundError as error:
        if error.errno:  # It is the system's, from whatever feeds an upload.
            raise
        raise FileNotFoundError(errno.ENOENT, "No such object", address) from None
    except BaseError as error:
        raise TransportError(f"{address}: {_cause(_gist(error), _KEYS[address[:2]])}") from None


def _cause(gist: str, keys: str) -> str:
    """The library gives a listing's errors no class, so only their text tells them apart."""
    status = re.search(r"status code: ((\d+)[^:]*)", gist)
    reason = re.search(r"<Message>([^<\n]+)", gist)
    if re.search(r"computeMetadata|/latest/(api|meta-data)/|/metadata/identity/", gist):
        return f"there is no key, and this machine has no cloud identity; set {keys}"
    if not status:
        return gist
    if status[2] == "404":
        return "no such bucket"
    answer = f"the store answered {status[1]}" + (f" ({reason[1]})" if reason else "")
    return f"{answer}; check {keys}" if status[2] in ("401", "403") else answer


def _gist(error: Exception) -> str:
    """Without the dump that follows it, or any URL's query, which may hold a signature."""
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", str(error).partition("\n\nDebug source")[0])

"""From a path or an address to the folder that it names."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tensorwell._errors import UsageError, require
from tensorwell._requests.makers import Cursor, InstalledEngine, Maker
from tensorwell._storage.addresses import BUCKET_SCHEMES, scheme_of
from tensorwell._storage.files import StrPath
from tensorwell._storage.folders import Folder, on_disk


@contextmanager
def open_folder(source: StrPath, maker: Maker | None = None) -> Iterator[tuple[Folder, str | None]]:
    """The folder that `source` is or is in and, if it names a file, that file's name.

    `maker` makes the data of any specs there. The libraries for HTTP are slow to import, so they
    are loaded only for an address.
    """
    with ExitStack() as stack:
        cursor = stack.enter_context(closing(Cursor(maker or InstalledEngine())))
        match scheme_of(source):
            case None:
                yield on_disk(Path(source), cursor)
            case "hf":
                require("huggingface_hub", "to open an hf:// address")
                from tensorwell._storage.hub import open_hub

                yield open_hub(os.fspath(source), cursor, stack)
            case "http" | "https":
                from tensorwell._storage.remote import Web, WebFolder, parse_url

                url = parse_url(os.fspath(source))
                folder = WebFolder(stack.enter_context(Web(url, {})), url, cursor)
                yield folder, folder.named
            case scheme if scheme in BUCKET_SCHEMES:
                require("obstore", "to read from a bucket")
                from tensorwell._storage.buckets import open_bucket

                yield open_bucket(source, cursor)
            case scheme:
                remedy = "give a path, or an http(s), hf, s3, gs or az address"
                raise UsageError(f"cannot read from {scheme}://; {remedy}")

"""A repository on a Hugging Face hub, at one commit."""

import posixpath
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
import httpx2
import huggingface_hub
from huggingface_hub import HfUri, constants, errors
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from tensorwell._errors import TransportError
from tensorwell._requests.makers import Cursor
from tensorwell._storage.files import File
from tensorwell._storage.folders import Folder, is_inside, on_disk
from tensorwell._storage.formats import is_safetensors, other_format
from tensorwell._storage.remote import Web, WebFile, parse_url, refusal
from tensorwell._web.retries import DEFAULT_TIMEOUT
from tensorwell_schemas.errors import shown

Sizes = dict[str, int | None]


class _HubFolder(Folder):
    def __init__(self, name: str, cursor: Cursor, web: Web, url: str, sizes: Sizes) -> None:
        super().__init__(name, cursor)
        self._web, self._url, self._sizes = web, url, sizes

    def stored(self, path: str) -> File:
        url = httpx.URL(self._url + quote(path))
        return WebFile(self._web, url, self._sizes.get(path), is_immutable=True)

    def _has(self, path: str) -> bool:
        return path in self._sizes

    def _paths(self, depth: float) -> Iterator[str]:
        return iter(self._sizes)


def open_hub(source: str, cursor: Cursor, stack: ExitStack) -> tuple[Folder, str | None]:
    uri = parse_address(source)
    if huggingface_hub.is_offline_mode():
        return on_disk(_cached(source, uri) / uri.path_in_repo, cursor)
    headers = build_hf_headers(library_name="tensorwell")
    web = stack.enter_context(Web(parse_url(constants.ENDPOINT), headers))
    commit, sizes = _listing(source, uri, web)
    place, named = uri.path_in_repo, None
    is_folder = any(path.startswith(f"{place}/") for path in sizes)
    if not is_folder and (place in sizes or is_safetensors(place) or other_format(place)):
        place, named = posixpath.split(place)
    prefix = f"{place}/" if place else ""
    inside = {p.removeprefix(prefix): size for p, size in sizes.items() if p.startswith(prefix)}
    repository = constants.REPO_TYPES_URL_PREFIXES.get(uri.type, "") + uri.id
    url = f"{constants.ENDPOINT}/{repository}/resolve/{quote(commit, safe='')}/{quote(prefix)}"
    folder = _HubFolder(source, cursor, web, url, inside)
    folder.commit = commit
    return folder, named


def parse_address(source: str) -> HfUri:
    try:
        uri = huggingface_hub.parse_hf_uri(source)
        if uri.type in ("model", "dataset", "space") and is_inside(uri.path_in_repo or "."):
            return uri
    except errors.HfUriError:
        pass
    raise TransportError(
        "not a valid address: write hf://owner/model, then any @revision and /path"
    )


def _listing(source: str, uri: HfUri, web: Web) -> tuple[str, Sizes]:
    """The commit that the revision now names, and its files."""
    retries = web.retries()
    info: Any = None
    while info is None:
        with web.attempt(retries, source, httpx2):
            try:
                info = huggingface_hub.HfApi(library_name="tensorwell").repo_info(
                    uri.id,
                    revision=uri.revision,
                    repo_type=uri.type,
                    files_metadata=True,
                    timeout=DEFAULT_TIMEOUT,
                )
            except errors.HfHubHTTPError as error:
                raise refusal(error.response, source) from None  # type: ignore[arg-type]
            except (ValueError, TypeError, LookupError):
                break
    if not (info and info.sha and info.siblings is not None):
        raise TransportError(f"{source}: the answer is not a hub's listing")
    web.has_answered = True
    for file in info.siblings:
        if not is_inside(file.rfilename):
            detail = f"lists {shown(file.rfilename)}, a path outside the folder"
            raise TransportError(f"{source}: {detail}")
    return info.sha, {file.rfilename: file.size for file in info.siblings}


def _cached(source: str, uri: HfUri) -> Path:
    try:
        snapshot = huggingface_hub.snapshot_download(
            uri.id, revision=uri.revision, repo_type=uri.type, local_files_only=True
        )
    except errors.IncompleteSnapshotError as error:  # A loader downloads only the files it needs.
        snapshot = error.snapshot_path
    except errors.LocalEntryNotFoundError:
        detail = "HF_HUB_OFFLINE is set, and this is not in the local cache"
        raise TransportError(f"{source}: {detail}") from None
    return Path(snapshot)

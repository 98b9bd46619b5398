"""The calls of the two routes for signatures, which both clients make."""

import os
from collections.abc import Mapping
from typing import Any

from pydantic import RootModel, field_validator

from tensorwell._client.wire import posting
from tensorwell._requests.signatures import SignatureLike, body_with
from tensorwell._storage.files import StrPath

Checkable = StrPath | Mapping[str, Any]
"""A checkpoint's path or address, or tensors by name: anything with a `dtype` and a `shape`."""


class Sampled(RootModel[dict[str, Any]]):
    @field_validator("root")
    @classmethod
    def _is_a_request(cls, document: dict[str, Any]) -> dict[str, Any]:
        if "tensors" not in document:
            raise ValueError("not a request")
        return document


def sampling(
    signature: SignatureLike, dims: Mapping[str, int] | None, seed: int | None
) -> dict[str, Any]:
    return posting("/v1/signatures/sample", body_with(signature, dims=dict(dims or {}), seed=seed))


def checking(source: Checkable, signature: SignatureLike) -> dict[str, Any]:
    if isinstance(source, str | os.PathLike):
        from tensorwell._storage.checkpoints import open_checkpoint

        with open_checkpoint(source) as checkpoint:
            source = {name: stored.entry for name, stored in checkpoint.tensors.items()}
    tensors = [
        {"name": name, "dtype": each.dtype, "shape": [*each.shape]} for name, each in source.items()
    ]
    return posting("/v1/signatures/check", body_with(signature, tensors=tensors))

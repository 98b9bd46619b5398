"""`sample`, with no server."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tensorwell._errors import translated
from tensorwell._requests.signatures import SignatureLike, body_with
from tensorwell._signature.reading import signature as read_signature
from tensorwell._storage.files import StrPath
from tensorwell._storage.spec_files import offline_limits
from tensorwell_schemas.signatures import sampling
from tensorwell_schemas.signatures.model import SignatureSampling
from tensorwell_schemas.signatures.parsing import parse_body


def sample(
    signature: SignatureLike | StrPath,
    dims: Mapping[str, int] | None = None,
    *,
    seed: int | None = None,
) -> dict[str, Any]:
    """A request for tensors that fit a signature, which may be anything that `signature` reads.

    `dims` gives each length that is not a number. An unnamed one is `NAME.AXIS`.

    >>> sample({"tensors": [{"name": "x", "dtype": "fp16", "shape": ["batch"]}]}, {"batch": 8})
    """
    if isinstance(signature, str | os.PathLike):
        signature = read_signature(signature)
    body, limits = body_with(signature, dims=dict(dims or {}), seed=seed), offline_limits()
    with translated():
        request = sampling.sample(parse_body(SignatureSampling, body, limits), limits)
    document: dict[str, Any] = json.loads(request.to_json(with_device=False))
    return document

"""`tensorwell schema`."""

import argparse
import json
from pathlib import Path

from tensorwell._terminal.arguments import Commands, add_command
from tensorwell._terminal.output import complain
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.promotion import promotion
from tensorwell_schemas.request import request_schema
from tensorwell_schemas.responses import DTypeInfo
from tensorwell_schemas.signatures.model import signature_schema


def register(commands: Commands) -> None:
    parser = add_command(commands, "schema", _schema)
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, default="schemas", help="default: schemas"
    )
    parser.add_argument("--check", action="store_true", help="write nothing; fail if any is stale")


def _schema(arguments: argparse.Namespace) -> int:
    """Write the JSON Schemas, both OpenAPI documents, and the dtypes with their rules."""
    from tensorwell_app.api.app import described_app
    from tensorwell_app.api.openapi.flat import flat_document

    exact = described_app().openapi()
    documents = {
        "request.schema.json": request_schema(),
        "signature.schema.json": signature_schema(),
        "promotion.json": promotion().model_dump(mode="json"),
        "openapi.json": exact,
        "openapi-3.0.json": flat_document(exact),
        "dtypes.json": [DTypeInfo.of(dtype).model_dump(mode="json") for dtype in DType],
    }
    status = 0
    for name, document in documents.items():
        path, text = arguments.output / name, (json.dumps(document, indent=2) + "\n").encode()
        if not arguments.check:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text)
        elif not path.exists() or path.read_bytes() != text:
            complain(f"{path} is stale; run `tensorwell schema`")
            status = 1
    return status

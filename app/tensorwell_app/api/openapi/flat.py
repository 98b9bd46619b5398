"""The OpenAPI 3.0 document for code generators. It has no unions, since they mishandle those."""

import copy
from typing import Any

from tensorwell_app.api.openapi.exact import Json, reference

# Generated code would send a default as if it were given, and to ops that lack the field.
_DROPPED = {"default", "examples", "contentEncoding", "propertyNames"}


def flat_document(exact: Json) -> Json:
    document = copy.deepcopy(exact)
    schemas = document["components"]["schemas"]
    tensors = schemas["Request"]["properties"]["tensors"]
    ops = tensors["items"]["discriminator"]["mapping"]
    models = {op: schemas.pop(target.rpartition("/")[2]) for op, target in ops.items()}
    del models["cat"]  # Its `of` is a list and a copy's is a string, which would need a union.
    schemas["TensorSpec"] = _one_object(models)
    tensors["items"] = reference("TensorSpec")
    # "Request" is a class in most generated runtimes already.
    schemas["TensorRequest"] = {**schemas.pop("Request"), "title": "TensorRequest"}
    document["components"]["schemas"] = {name: _flat(schemas[name]) for name in sorted(schemas)}
    # `length` is left out. Generators make parameters positional, so one more would break every
    # program that calls this route.
    make_tensors = document["paths"]["/v1/tensors"]["post"]
    make_tensors["parameters"] = [p for p in make_tensors["parameters"] if p["name"] != "length"]
    document["paths"] = _flat_schemas_in(document["paths"])
    return {**document, "openapi": "3.0.3"}


def _one_object(ops: dict[str, Json]) -> Json:
    fields: Json = {}
    for name in dict.fromkeys(name for schema in ops.values() for name in schema["properties"]):
        users = [op for op, schema in ops.items() if name in schema["properties"]]
        field = fields[name] = ops[users[0]]["properties"][name]
        if len(users) < len(ops):
            field["description"] = f"For {', '.join(users)}."
        if field.get("type") == "array":
            field["nullable"] = True
    fields["op"] = {"type": "string", "enum": list(ops)}
    return {
        "type": "object",
        "description": "One tensor to make. Give only the fields that its op takes.",
        "required": ["name", "op"],
        "properties": fields,
    }


def _flat(schema: Json) -> Json:
    schema = {key: value for key, value in schema.items() if key not in _DROPPED}
    if options := schema.pop("anyOf", None):
        kept = [option for option in options if option.get("type") != "null"]
        # Choose the named type if there is one, or else the string, which can hold any number
        # exactly.
        chosen = min(kept, key=lambda o: ("$ref" not in o, o.get("type") != "string"))
        nullable = {"nullable": True} if len(kept) < len(options) else {}
        return _flat({**chosen, **schema, **nullable})
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        target = reference("TensorRequest" if name == "Request" else name)
        # 3.0 ignores whatever stands beside a reference.
        return {"allOf": [target], "nullable": True} if schema.get("nullable") else target
    if schema.get("type") == "integer":
        schema["format"] = "int64"
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _flat(schema[key])
    # Rust's generator makes no room for null in a map of one type, and so could not read it.
    if isinstance(values := schema.get("additionalProperties"), dict) and values.get("nullable"):
        schema["additionalProperties"] = True
    if "properties" in schema:
        schema["properties"] = {name: _flat(field) for name, field in schema["properties"].items()}
        for name, field in schema["properties"].items():
            # In an optional field, null means only "left out". Arrays stay nullable, or generated
            # clients would send [] for a missing one.
            if name not in schema.get("required", ()) and field.get("type") != "array":
                field.pop("nullable", None)
                schema["properties"][name] = field.get("allOf", [field])[0]
    return schema


def _flat_schemas_in(node: Any) -> Any:
    if isinstance(node, list):
        return [_flat_schemas_in(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: _flat(v) if key == "schema" else _flat_schemas_in(v) for key, v in node.items()}

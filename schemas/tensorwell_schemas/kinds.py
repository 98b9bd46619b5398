"""Telling a request from a signature, even a faulty one."""

_OF_A_REQUEST = {"seed", "rng", "gpu", "device", "metadata"}
_OF_A_SIGNATURE = {"dims", "version", "min", "max", "optional"}
_LOOKED_AT = 1000


def is_nearly_signature(data: object) -> bool:
    """Whether it has a list of tensors, and no more signs of a request than of a signature."""
    if not (isinstance(data, dict) and isinstance(tensors := data.get("tensors"), list)):
        return False
    specs = [_given(spec) for spec in tensors[:_LOOKED_AT] if isinstance(spec, dict)]
    settings = _given(data).keys()
    for_request = len(settings & _OF_A_REQUEST) + sum("op" in spec for spec in specs)
    for_signature = len(settings & _OF_A_SIGNATURE) + sum(map(_has_a_signatures_sign, specs))
    return any("op" not in spec for spec in specs) and (
        for_signature > for_request or not for_request
    )


def _given(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def _has_a_signatures_sign(spec: dict[str, object]) -> bool:
    shape = spec.get("shape")
    is_open = isinstance(shape, list) and any(
        each in (None, -1) or (isinstance(each, str) and each[:1].isalpha()) for each in shape[:64]
    )
    return "op" not in spec and (is_open or bool(spec.keys() & _OF_A_SIGNATURE))

"""Whether a value fits a dtype. torch would wrap, truncate or overflow; here each is refused."""

import math
from collections.abc import Iterable

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.formats import FloatFormat, IntFormat
from tensorwell_schemas.interruption import cancel_point, interruptible
from tensorwell_schemas.numbers import whole


def natural_dtype(values: Iterable[complex]) -> DType:
    """The dtype that torch infers from these values."""
    kinds = set(map(type, interruptible(values)))
    if complex in kinds:
        return DType.COMPLEX64
    if not kinds or not kinds <= {bool, int}:
        return DType.FLOAT32
    return DType.INT64 if int in kinds else DType.BOOL


def check_value(value: complex, dtype: DType, *path: str | int) -> None:
    """Raise a FieldError at `path` unless `dtype` holds `value`, rounded if it is a float."""
    cancel_point()
    try:
        if isinstance(value, complex):
            if not dtype.is_complex and value.imag != 0:
                raise ValueError(f"{dtype} has no imaginary part; use a complex dtype")
            if dtype.is_complex:
                _check_real(value.imag, dtype)
            _check_real(value.real, dtype)
        else:
            _check_real(value, dtype)
    except ValueError as error:
        raise FieldError(str(error), *path) from None


def _check_real(value: float, dtype: DType) -> None:
    number = dtype.computed_as.number
    if isinstance(number, IntFormat):
        try:
            fits = number.min <= whole(value) <= number.max
        except ValueError as error:
            raise ValueError(f"{error}, and {dtype} holds only integers") from None
        if not fits:
            raise ValueError(f"{dtype} holds {number.min} to {number.max}, not {shown(value)}")
    elif math.isnan(value):
        if dtype.is_quantized:
            raise ValueError(f"{dtype} has no NaN; use a float dtype")
    elif not number.has_sign and value <= 0:
        raise ValueError(f"{dtype} holds only positive values, not {shown(value)}")
    elif math.isinf(value):
        if not number.has_infinity:
            raise ValueError(f"{dtype} has no infinity; its largest value is {number.max:g}")
    elif abs(value) > number.max and math.isinf(number.nearest(value)):
        raise ValueError(f"{shown(value)} overflows {dtype}, which ends at {number.max:g}")


def signed_float(op: str, dtype: DType) -> FloatFormat:
    """The format that a continuous distribution is drawn in."""
    number = dtype.computed_as.number
    if not isinstance(number, FloatFormat):
        raise FieldError(f"{op} has no meaning in {dtype}; use randint or a float dtype", "dtype")
    check_has_zero(op, dtype)
    return number


def check_has_zero(op: str, dtype: DType) -> None:
    if isinstance(dtype.number, FloatFormat) and not dtype.number.has_sign:
        raise FieldError(f"{op} has no meaning in {dtype}, which has no zero or sign", "dtype")

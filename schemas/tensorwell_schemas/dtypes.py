"""The one dtype table. Every other list of dtypes, in any language, is generated from it."""

import math
from enum import StrEnum
from functools import cached_property

from tensorwell_schemas.formats import DOUBLE, E2M1, HALF, SINGLE, FloatFormat, IntFormat

Format = IntFormat | FloatFormat
Dialects = dict[str, tuple[str, ...]]


class Kind(StrEnum):
    BOOL = "bool"
    INTEGER = "integer"
    FLOAT = "float"
    COMPLEX = "complex"
    QUANTIZED = "quantized"


def _row(
    name: str, kind: Kind, number: Format, component: str = "", torch: str = "", **dialects: str
) -> tuple[str, Kind, Format, str, Dialects]:
    """Each dialect lists its spellings, the usual one first. DLPack's is "code,bits[,lanes]"."""
    spellings = {"torch": f"{name} {torch}", **dialects}
    return name, kind, number, component or name, {k: (*v.split(),) for k, v in spellings.items()}


class DType(StrEnum):
    """An element type, under torch's name."""

    kind: Kind
    number: Format
    dialects: Dialects
    _component: str

    def __new__(
        cls, name: str, kind: Kind, number: Format, component: str, dialects: Dialects
    ) -> "DType":
        member = str.__new__(cls, name)
        member._value_ = name
        member.kind, member.number, member.dialects = kind, number, dialects
        member._component = component
        return member

    # fmt: off
    BOOL = _row(
        "bool", Kind.BOOL, IntFormat(8, 0, 1), safetensors="BOOL", c10="Bool 11",
        numpy="bool |b1 b1 bool_ ?", dlpack="6,8", onnx="BOOL 9", kserve_v2="BOOL",
        triton="BOOL TYPE_BOOL 1", arrow="bool", tch="Bool", burn="Bool", torsh="Bool",
        hasktorch="Bool", executorch_java="BOOL", djl="BOOLEAN")
    UINT8 = _row(
        "uint8", Kind.INTEGER, IntFormat.unsigned(8), safetensors="U8", c10="Byte 0",
        numpy="uint8 |u1 u1 ubyte", dlpack="1,8", onnx="UINT8 2", kserve_v2="UINT8",
        triton="UINT8 TYPE_UINT8 2", arrow="uint8", tch="Uint8", candle="U8", burn="U8", torsh="U8",
        hasktorch="UInt8", pytorch_java="UINT8", executorch_java="UINT8", djl="UINT8")
    UINT16 = _row(
        "uint16", Kind.INTEGER, IntFormat.unsigned(16), safetensors="U16", c10="UInt16 27",
        numpy="uint16 <u2 u2 ushort", dlpack="1,16", onnx="UINT16 4", kserve_v2="UINT16",
        triton="UINT16 TYPE_UINT16 3", arrow="uint16", burn="U16", djl="UINT16")
    UINT32 = _row(
        "uint32", Kind.INTEGER, IntFormat.unsigned(32), safetensors="U32", c10="UInt32 28",
        numpy="uint32 <u4 u4 uintc", dlpack="1,32", onnx="UINT32 12", kserve_v2="UINT32",
        triton="UINT32 TYPE_UINT32 4", arrow="uint32", candle="U32", burn="U32", torsh="U32",
        djl="UINT32")
    UINT64 = _row(
        "uint64", Kind.INTEGER, IntFormat.unsigned(64), safetensors="U64", c10="UInt64 29",
        numpy="uint64 <u8 u8 ulonglong", dlpack="1,64", onnx="UINT64 13", kserve_v2="UINT64",
        triton="UINT64 TYPE_UINT64 5", arrow="uint64", burn="U64", torsh="U64", djl="UINT64")
    INT8 = _row(
        "int8", Kind.INTEGER, IntFormat.signed(8), safetensors="I8", c10="Char 1",
        numpy="int8 |i1 i1 byte", dlpack="0,8", onnx="INT8 3", kserve_v2="INT8",
        triton="INT8 TYPE_INT8 6", arrow="int8", tch="Int8", burn="I8", torsh="I8",
        hasktorch="Int8", pytorch_java="INT8", executorch_java="INT8", djl="INT8")
    INT16 = _row(
        "int16", Kind.INTEGER, IntFormat.signed(16), torch="short", safetensors="I16",
        c10="Short 2", numpy="int16 <i2 i2 short", dlpack="0,16", onnx="INT16 5", kserve_v2="INT16",
        triton="INT16 TYPE_INT16 7", arrow="int16", tch="Int16", candle="I16", burn="I16",
        torsh="I16", hasktorch="Int16", executorch_java="INT16", djl="INT16")
    INT32 = _row(
        "int32", Kind.INTEGER, IntFormat.signed(32), torch="int", safetensors="I32", c10="Int 3",
        numpy="int32 <i4 i4 intc", dlpack="0,32", onnx="INT32 6", kserve_v2="INT32",
        triton="INT32 TYPE_INT32 8", arrow="int32", tch="Int", candle="I32", burn="I32",
        torsh="I32", hasktorch="Int32", pytorch_java="INT32", executorch_java="INT32", djl="INT32")
    INT64 = _row(
        "int64", Kind.INTEGER, IntFormat.signed(64), torch="long", safetensors="I64", c10="Long 4",
        numpy="int64 <i8 i8 longlong int", dlpack="0,64", onnx="INT64 7", kserve_v2="INT64",
        triton="INT64 TYPE_INT64 9", arrow="int64", tch="Int64", candle="I64", burn="I64",
        torsh="I64", hasktorch="Int64", pytorch_java="INT64", executorch_java="INT64", djl="INT64")
    FLOAT16 = _row(
        "float16", Kind.FLOAT, HALF, torch="half", safetensors="F16", c10="Half 5",
        numpy="float16 <f2 f2 half", dlpack="2,16", onnx="FLOAT16 10", kserve_v2="FP16",
        triton="FP16 TYPE_FP16 10", arrow="halffloat", tch="Half", candle="F16", burn="F16",
        torsh="F16", hasktorch="Half", executorch_java="HALF", djl="FLOAT16")
    BFLOAT16 = _row(
        "bfloat16", Kind.FLOAT, FloatFormat(8, 7, 127, (2 - 2**-7) * 2.0**127, 0x7FC0),
        safetensors="BF16", c10="BFloat16 15", ml_dtypes="bfloat16", dlpack="4,16",
        onnx="BFLOAT16 16", triton="BF16 TYPE_BF16 14", tch="BFloat16", candle="BF16", burn="BF16",
        torsh="BF16", hasktorch="BFloat16", executorch_java="BFLOAT16", djl="BFLOAT16")
    FLOAT32 = _row(
        "float32", Kind.FLOAT, SINGLE, torch="float", safetensors="F32", c10="Float 6",
        numpy="float32 <f4 f4 single", dlpack="2,32", onnx="FLOAT 1", kserve_v2="FP32",
        triton="FP32 TYPE_FP32 11", arrow="float", tch="Float", candle="F32", burn="F32",
        torsh="F32", hasktorch="Float", pytorch_java="FLOAT32", executorch_java="FLOAT",
        djl="FLOAT32")
    FLOAT64 = _row(
        "float64", Kind.FLOAT, DOUBLE, torch="double", safetensors="F64", c10="Double 7",
        numpy="float64 <f8 f8 double float", dlpack="2,64", onnx="DOUBLE 11", kserve_v2="FP64",
        triton="FP64 TYPE_FP64 12", arrow="double", tch="Double", candle="F64", burn="F64",
        torsh="F64", hasktorch="Double", pytorch_java="FLOAT64", executorch_java="DOUBLE",
        djl="FLOAT64")
    FLOAT8_E4M3FN = _row(
        "float8_e4m3fn", Kind.FLOAT, FloatFormat(4, 3, 7, 448.0, 0x7F, has_infinity=False),
        safetensors="F8_E4M3", c10="Float8_e4m3fn 24", ml_dtypes="float8_e4m3fn", dlpack="10,8",
        onnx="FLOAT8E4M3FN 17", tch="Float8e4m3fn", candle="F8E4M3")
    FLOAT8_E4M3FNUZ = _row(
        "float8_e4m3fnuz", Kind.FLOAT, FloatFormat(4, 3, 8, 240.0, 0x80, has_infinity=False),
        safetensors="F8_E4M3FNUZ", c10="Float8_e4m3fnuz 26", ml_dtypes="float8_e4m3fnuz",
        dlpack="11,8", onnx="FLOAT8E4M3FNUZ 18", tch="Float8e4m3fnuz")
    FLOAT8_E5M2 = _row(
        "float8_e5m2", Kind.FLOAT, FloatFormat(5, 2, 15, 57344.0, 0x7F), safetensors="F8_E5M2",
        c10="Float8_e5m2 23", ml_dtypes="float8_e5m2", dlpack="12,8", onnx="FLOAT8E5M2 19",
        tch="Float8e5m2")
    FLOAT8_E5M2FNUZ = _row(
        "float8_e5m2fnuz", Kind.FLOAT, FloatFormat(5, 2, 16, 57344.0, 0x80, has_infinity=False),
        safetensors="F8_E5M2FNUZ", c10="Float8_e5m2fnuz 25", ml_dtypes="float8_e5m2fnuz",
        dlpack="13,8", onnx="FLOAT8E5M2FNUZ 20", tch="Float8e5m2fnuz")
    FLOAT8_E8M0FNU = _row(
        "float8_e8m0fnu", Kind.FLOAT,
        FloatFormat(8, 0, 127, 2.0**127, 0xFF, has_infinity=False, has_sign=False),
        safetensors="F8_E8M0", c10="Float8_e8m0fnu 44", ml_dtypes="float8_e8m0fnu", dlpack="14,8",
        onnx="FLOAT8E8M0 24", candle="F8E8M0")
    COMPLEX32 = _row(
        "complex32", Kind.COMPLEX, HALF, component="float16", torch="chalf", c10="ComplexHalf 8",
        ml_dtypes="complex32", dlpack="5,32", tch="ComplexHalf", hasktorch="ComplexHalf",
        executorch_java="COMPLEX_HALF")
    COMPLEX64 = _row(
        "complex64", Kind.COMPLEX, SINGLE, component="float32", torch="cfloat", safetensors="C64",
        c10="ComplexFloat 9", numpy="complex64 <c8 c8 csingle", dlpack="5,64", onnx="COMPLEX64 14",
        tch="ComplexFloat", torsh="C64", hasktorch="ComplexFloat", executorch_java="COMPLEX_FLOAT",
        djl="COMPLEX64")
    COMPLEX128 = _row(
        "complex128", Kind.COMPLEX, DOUBLE, component="float64", torch="cdouble",
        c10="ComplexDouble 10", numpy="complex128 <c16 c16 cdouble complex", dlpack="5,128",
        onnx="COMPLEX128 15", tch="ComplexDouble", torsh="C128", hasktorch="ComplexDouble",
        executorch_java="COMPLEX_DOUBLE")
    QINT8 = _row(
        "qint8", Kind.QUANTIZED, IntFormat.signed(8), component="int8", c10="QInt8 12", tch="QInt8",
        torsh="QInt8", hasktorch="QInt8", executorch_java="QINT8")
    QUINT8 = _row(
        "quint8", Kind.QUANTIZED, IntFormat.unsigned(8), component="uint8", c10="QUInt8 13",
        tch="QUInt8", torsh="QUInt8", hasktorch="QUInt8", executorch_java="QUINT8")
    QINT32 = _row(
        "qint32", Kind.QUANTIZED, IntFormat.signed(32), component="int32", c10="QInt32 14",
        tch="QInt32", torsh="QInt32", hasktorch="QInt32", executorch_java="QINT32")
    # New rows go last, since clients number their dtypes in this order.
    FLOAT4_E2M1FN_X2 = _row(
        "float4_e2m1fn_x2", Kind.FLOAT, E2M1, safetensors="F4", c10="Float4_e2m1fn_x2 45",
        ml_dtypes="float4_e2m1fn", dlpack="17,4,2", onnx="FLOAT4E2M1 23", candle="F4")
    # fmt: on

    @cached_property
    def component(self) -> "DType":
        """The plain dtype of each stored number: half of a complex, a quantised value's integer."""
        return DType[self._component.upper()]

    @cached_property
    def components(self) -> int:
        """Numbers in one element."""
        return 2 if self.is_complex or self.is_packed else 1

    @cached_property
    def byte_length(self) -> int:
        return self.number.bits * self.components // 8

    @cached_property
    def is_integral(self) -> bool:
        return self.kind in (Kind.BOOL, Kind.INTEGER)

    @cached_property
    def is_signed_float(self) -> bool:
        """Whether each element is one real float with a sign and a zero, so that it can be cast."""
        return self.kind is Kind.FLOAT and self.number.min < 0 and not self.is_packed

    @cached_property
    def is_packed(self) -> bool:
        """Whether each element is a byte with two values, the earlier in the low four bits."""
        return self.number.bits < 8

    @cached_property
    def is_complex(self) -> bool:
        return self.kind is Kind.COMPLEX

    @cached_property
    def is_quantized(self) -> bool:
        return self.kind is Kind.QUANTIZED

    @cached_property
    def is_carried(self) -> bool:
        """Whether safetensors lacks a tag for it, so that it travels as its component."""
        return "safetensors" not in self.dialects

    @cached_property
    def tag(self) -> str:
        """The safetensors tag that it travels under."""
        return (self.component if self.is_carried else self).dialects["safetensors"][0]

    @cached_property
    def computed_as(self) -> "DType":
        """The dtype of each number that an op yields, before any quantisation."""
        return DType.FLOAT32 if self.is_quantized else self.component

    def carried_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape in a file's header."""
        if self.is_packed:
            return (*shape[:-1], 2 * shape[-1])
        return (*shape, 2) if self.is_carried and self.is_complex else shape

    def length_of(self, shape: tuple[int, ...]) -> int:
        """The bytes that a tensor of this shape takes."""
        return math.prod(shape) * self.byte_length


class ForeignDType(StrEnum):
    """A dtype that a file may hold but torch cannot, so no request can ask for it.

    The names are those of ml_dtypes. Shapes count single values, which are packed with no gaps,
    lowest bits first.
    """

    tag: str
    bits: int
    byte_length: int
    """The bytes of the shortest run of values that fills whole bytes."""
    is_carried: bool
    is_complex: bool
    is_quantized: bool

    def __new__(cls, name: str, tag: str, bits: int) -> "ForeignDType":
        member = str.__new__(cls, name)
        member._value_ = name
        member.tag, member.bits, member.byte_length = tag, bits, math.lcm(bits, 8) // 8
        member.is_carried = member.is_complex = member.is_quantized = False
        return member

    FLOAT4_E2M1FN = "float4_e2m1fn", "F4", 4
    """An F4 tensor whose last dimension is odd, which torch's pairs cannot make."""
    FLOAT6_E2M3FN = "float6_e2m3fn", "F6_E2M3", 6
    FLOAT6_E3M2FN = "float6_e3m2fn", "F6_E3M2", 6

    def carried_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def length_of(self, shape: tuple[int, ...]) -> int:
        """The bytes that a tensor of this shape takes."""
        length, spare = divmod(math.prod(shape) * self.bits, 8)
        if spare:
            raise ValueError(f"its {self.bits}-bit values do not fill a whole number of bytes")
        return length

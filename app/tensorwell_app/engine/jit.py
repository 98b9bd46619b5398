"""Compiling CPU kernels with numba, each on its first use. They run without the GIL.

Nothing is compiled with `fastmath`, so a multiply and an add are fused only where `fma` says so.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.extending import intrinsic, overload, register_jitable

from tensorwell_app.engine.kernel_cache import KernelCache

T = TypeVar("T")
Function = Callable[..., Any]
EIGHT_WORDS = ir.VectorType(ir.IntType(32), 8)

_may_compile = ContextVar("may_compile", default=True)


class _NeedsCompiling(Exception):
    """Raised inside `without_compiling`, by a kernel that has not yet run on such arguments."""


def without_compiling(work: Callable[[], T]) -> T | None:
    """Run `work`, or give None if it needs a kernel that is not loaded.

    This is for a thread that cannot wait seconds for the compiler.
    """
    token = _may_compile.set(False)
    try:
        return work()
    except _NeedsCompiling:
        return None
    finally:
        _may_compile.reset(token)


class Kernel:
    """A decorator for a compiled function that Python calls."""

    def __init__(self, function: Function) -> None:
        self._compiled = numba.njit(nogil=True, error_model="numpy")(function)
        self._loaded: set[tuple[object, ...]] = set()
        with suppress(RuntimeError):  # With nowhere to write a cache, each process compiles.
            self._compiled._cache = KernelCache(function)  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any) -> Any:
        types = tuple([getattr(argument, "dtype", type(argument)) for argument in arguments])
        if types not in self._loaded and not _may_compile.get():
            raise _NeedsCompiling
        result = self._compiled(*arguments)
        self._loaded.add(types)
        return result


def helper(function: Function) -> Any:
    """A decorator for a function that kernels call."""
    return register_jitable(error_model="numpy", forceinline=True)(function)


@helper
def copy(out: Any, source: Any) -> None:
    """Fill `out` from the start of `source`. numba's assignment to a slice is far slower."""
    for i in range(len(out)):
        out[i] = source[i]


def convert(distribution: Any, words: Any, out: Any) -> None:
    """In a kernel, `distribution.convert(words, out)`, for a distribution that is a NamedTuple.

    numba compiles the kernel once for each such class, and only when that class is first used.
    """
    distribution.convert(words, out)


@overload(convert, jit_options={"error_model": "numpy"}, strict=False)
def _convert(distribution: Any, words: Any, out: Any) -> Any:
    return distribution.instance_class.convert


def _fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once, in the type of `a`."""
    return a(a, a, a), lambda context, builder, signature, values: builder.fma(*values)


def _shift_right(context: Any, word: Any, count: Any) -> Any:
    """Shift a word right in 32 bits.

    numba's own `>>` widens to 64 bits, which halves the numbers in a vector.
    """
    signature = numba.uint32(numba.uint32, numba.uint32)
    return signature, lambda context, builder, signature, values: builder.lshr(*values)


def eight_at(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """For writing LLVM instructions: a pointer to eight 32-bit numbers of an array, as a vector."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), EIGHT_WORDS.as_pointer())


def _copy_eight(context: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    """Copy eight 32-bit numbers as one vector, which numba would move one at a time."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        eight = builder.load(eight_at(context, builder, source, *values[2:]), align=4)
        builder.store(eight, eight_at(context, builder, target, *values[:2]), align=4)

    return numba.void(target, numba.intp, source, numba.intp), generate


fma: Any = intrinsic(_fma)
shift_right: Any = intrinsic(_shift_right)
copy_eight: Any = intrinsic(_copy_eight)

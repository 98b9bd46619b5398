"""Compiling CPU kernels with numba, each on its first use. They run without the GIL.

Nothing is compiled with `fastmath`, so a multiply and an add are fused only where `fma` says so.

numba is imported only when a kernel first runs, so that a small `make` does not wait for it.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, cached_property
from typing import Any, TypeVar

T = TypeVar("T")
Function = Callable[..., Any]

_may_compile = ContextVar("may_compile", default=True)
_unregistered_helpers: list[Function] = []
_registering = threading.Lock()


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
        self._function = function
        self._loaded: set[tuple[object, ...]] = set()

    @cached_property
    def _compiled(self) -> Any:
        with _registering:
            import numba
            from numba.extending import register_jitable

            from tensorwell_app.engine.kernel_cache import KernelCache

            _register_convert()
            while _unregistered_helpers:
                register_jitable(error_model="numpy", forceinline=True)(_unregistered_helpers.pop())
        compiled: Any = numba.njit(nogil=True, error_model="numpy")(self._function)
        with suppress(RuntimeError):  # With nowhere to write a cache, each process compiles.
            compiled._cache = KernelCache(self._function)
        return compiled

    def __call__(self, *arguments: Any) -> Any:
        types = tuple([getattr(argument, "dtype", type(argument)) for argument in arguments])
        if types not in self._loaded and not _may_compile.get():
            raise _NeedsCompiling
        result = self._compiled(*arguments)
        self._loaded.add(types)
        return result


def helper(function: Function) -> Any:
    """A decorator for a function that kernels call."""
    _unregistered_helpers.append(function)
    return function


class Intrinsic:
    """numba's `intrinsic`, for a function written in LLVM's instructions, applied on first use."""

    def __init__(self, definition: Function) -> None:
        self._definition = definition

    @cached_property
    def _numba_type_(self) -> Any:
        from numba.core.registry import cpu_target
        from numba.extending import intrinsic

        registered = intrinsic(self._definition)
        cpu_target.typing_context.refresh()
        return cpu_target.typing_context.resolve_value_type(registered)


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


@cache
def _register_convert() -> None:
    from numba.extending import overload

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
    from numba import uint32

    signature = uint32(uint32, uint32)
    return signature, lambda context, builder, signature, values: builder.lshr(*values)


def eight_at(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """For writing LLVM instructions: a pointer to eight 32-bit numbers of an array, as a vector."""
    from llvmlite import ir

    data = context.make_array(array_type)(context, builder, array).data
    eight_words = ir.VectorType(ir.IntType(32), 8)
    return builder.bitcast(builder.gep(data, [index]), eight_words.as_pointer())


def _copy_eight(context: Any, target: Any, to: Any, source: Any, at: Any) -> Any:
    """Copy eight 32-bit numbers as one vector, which numba would move one at a time."""
    import numba

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        eight = builder.load(eight_at(context, builder, source, *values[2:]), align=4)
        builder.store(eight, eight_at(context, builder, target, *values[:2]), align=4)

    return numba.void(target, numba.intp, source, numba.intp), generate


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the cache, to be written, and do not wait for it."""
    import numba
    from llvmlite import ir

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), ir.IntType(8).as_pointer())
        to_write, in_every_level, as_data = map(ir.IntType(32), (1, 3, 1))
        arguments = [address, to_write, in_every_level, as_data]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, arguments)

    return numba.void(array, numba.intp), generate


fma: Any = Intrinsic(_fma)
shift_right: Any = Intrinsic(_shift_right)
copy_eight: Any = Intrinsic(_copy_eight)
prefetch: Any = Intrinsic(_prefetch)

"""Helpers for writing SIMD code as LLVM IR, since Numba has no vector types.

Numba's disk cache watches only a kernel's own file: after an edit to a module that it imports,
delete `__pycache__`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir
from numba.core import cgutils as untyped_cgutils
from numba.extending import intrinsic as untyped_intrinsic

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]

I16, I32, I64, F32 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
cgutils: Any = untyped_cgutils
intrinsic: Compiler = untyped_intrinsic(prefer_literal=True)


@dataclass(frozen=True)
class Pointer:
    """A place in a contiguous array of this `shape`. Its methods emit code."""

    builder: Any
    address: Any
    shape: Sequence[Any]

    def plus(self, count: Any, stride: Any = 1) -> "Pointer":
        steps = self.builder.mul(*(I64(it) if type(it) is int else it for it in (count, stride)))
        return replace(self, address=self.builder.gep(self.address, [steps]))

    def read(self, kind: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.address, kind.as_pointer()), align=1)

    def floats(self, count: int) -> Any:
        """A vector of float32. An int16 array holds the bits of bfloat16 values."""
        floats, whole = ir.VectorType(F32, count), ir.VectorType(I32, count)
        if self.address.type.pointee == F32:
            return self.read(floats)
        bits = self.builder.zext(self.read(ir.VectorType(I16, count)), whole)
        return self.builder.bitcast(self.builder.shl(bits, whole([16] * count)), floats)

    def write(self, value: Any) -> None:
        target = self.builder.bitcast(self.address, value.type.as_pointer())
        self.builder.store(value, target, align=1)

    def prefetch(self) -> None:
        line = self.builder.bitcast(self.address, ir.IntType(8).as_pointer())
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(2), I32(1))


def emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an intrinsic's code generator take the builder, then a `Pointer` for each array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def argument(kind: Any, value: Any) -> Any:
            if not hasattr(kind, "ndim"):
                return value
            array = context.make_array(kind)(context, builder, value)
            return Pointer(builder, array.data, cgutils.unpack_tuple(builder, array.shape))

        return emit(builder, *map(argument, signature.args, args))

    return generate


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def splat(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, width)(None), value, I32(0))
    return shuffle(builder, one, one, [0] * width)


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

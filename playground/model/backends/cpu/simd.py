"""Vectors of floats for compiled code. LLVM splits each over the registers of whichever processor this is."""

from typing import Any

import numba
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic, models, register_model

_config: Any = numba.config
_FEATURES = binding.get_host_cpu_features().flatten() if _config.CPU_FEATURES is None else _config.CPU_FEATURES
LANES = 64 if "+avx512f" in _FEATURES else 16  # of a vector of weights, so that seven fit in the registers
HAS_FLOAT16 = "+f16c" in _FEATURES or binding.get_process_triple().startswith(("aarch64", "arm64"))
LINE = 16  # floats in a cache line

_I8, _I16, _I32, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"float32x{lanes}")
        self.lanes = lanes


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_FLOAT, kind.lanes))


@intrinsic
def zeros(_: Any) -> Any:
    return _Vector(LANES)(), lambda *_: ir.VectorType(_FLOAT, LANES)(None)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`LANES` numbers, from float32; from float16, which numba knows only as uint16; or from 12 bits each, in bytes."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        address = element_address(context, builder, array, *values)
        if array.dtype == types.float32:
            return _read(builder, address, _FLOAT, LANES)
        bits = _read(builder, address, _I16, LANES) if array.dtype == types.uint16 else _from_12_bits(builder, address)
        return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), LANES)), ir.VectorType(_FLOAT, LANES))

    return _Vector(LANES)(array, types.intp), generate


@intrinsic
def load_lines(_: Any, array: Any, offset: Any, lines: Any) -> Any:
    """`LINE` floats for each item of the tuple `lines`, whose length is known when this is compiled."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _read(builder, element_address(context, builder, array, *values[:2]), _FLOAT, len(lines) * LINE)

    return _Vector(len(lines) * LINE)(array, types.intp, lines), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        address = builder.bitcast(element_address(context, builder, array, *values[:2]), values[2].type.as_pointer())
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for what a `load` there would read. It is only a hint, so it may point past the array."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        start = builder.bitcast(element_address(context, builder, array, *values), _I8.as_pointer())
        to_read_soon = _I32(0), _I32(2), _I32(1)
        for byte in range(0, LANES * max(12, array.dtype.bitwidth) // 8, 4 * LINE):
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.gep(start, [_I32(byte)]), *to_read_soon)

    return types.void(array, types.intp), generate


@intrinsic
def dot(_: Any, a: Any, b: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        products = builder.fmul(*values, flags=("fast",))
        return _call(builder, f"llvm.vector.reduce.fadd.v{a.lanes}f32", _FLOAT, _FLOAT(0), products)

    return types.float32(a, b), generate


@intrinsic
def multiply_add(_: Any, a: Any, factor: Any, c: Any) -> Any:
    """a × factor + c. The factor is a vector or a number."""
    signature = a(a, factor if isinstance(factor, _Vector) else types.float32, c)
    return signature, lambda _context, builder, _signature, values: _multiply_add(builder, *values)


@intrinsic
def add_products(_: Any, sums: Any, weights: Any, array: Any, offset: Any, stride: Any) -> Any:
    """`sums[n] + weights × array[offset + n × stride]` for each of a tuple of vectors, which stay in registers."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        result, weights, source, offset, stride = values
        for n in range(len(sums)):
            place = builder.add(offset, builder.mul(stride, stride.type(n)))
            factor = builder.load(element_address(context, builder, array, source, place))
            added = _multiply_add(builder, weights, factor, builder.extract_value(result, n))
            result = builder.insert_value(result, added, n)
        return result

    return sums(sums, weights, array, types.intp, types.intp), generate


@intrinsic
def add_each(_: Any, a: Any, b: Any) -> Any:
    """The sums of two tuples of vectors."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        result = values[0]
        for n in range(len(a)):
            result = builder.insert_value(result, builder.fadd(*(builder.extract_value(one, n) for one in values)), n)
        return result

    return a(a, b), generate


@intrinsic
def pointer_to_floats(_: Any, address: Any) -> Any:
    signature = types.CPointer(types.float32)(types.int64)
    return signature, lambda _context, builder, _signature, values: builder.inttoptr(values[0], _FLOAT.as_pointer())


def element_address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    """In a contiguous array, counted as if the array were flat."""
    assert kind.layout == "C"
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _read(builder: Any, address: Any, kind: Any, count: int) -> Any:
    return builder.load(builder.bitcast(address, ir.VectorType(kind, count).as_pointer()), align=1)


def _from_12_bits(builder: Any, address: Any) -> Any:
    """The bits of float16 numbers. `packing._to_12_bits` has the format."""
    whole, half = ir.VectorType(_I16, LANES), ir.VectorType(_I16, LANES // 2)
    high = builder.shl(builder.sext(_read(builder, address, _I8, LANES), whole), whole([7] * LANES))
    pairs = builder.zext(_read(builder, builder.gep(address, [_I32(LANES)]), _I8, LANES // 2), half)
    halves = builder.shl(pairs, half([3] * half.count)), builder.lshr(pairs, half([1] * half.count))
    low = builder.shuffle_vector(*halves, ir.VectorType(_I32, LANES)(list(range(LANES))))
    return builder.or_(builder.and_(high, whole([0xBF80] * LANES)), builder.and_(low, whole([0x78] * LANES)))


def _multiply_add(builder: Any, a: Any, factor: Any, c: Any) -> Any:
    if factor.type == _FLOAT:
        first = builder.insert_element(a.type(None), factor, _I32(0))
        factor = builder.shuffle_vector(first, first, ir.VectorType(_I32, a.type.count)(None))
    return _call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, factor, c)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    known = builder.module.globals.get(name)
    function = known or ir.Function(builder.module, ir.FunctionType(result, [one.type for one in arguments]), name)
    return builder.call(function, arguments, fastmath=() if result == ir.VoidType() else ("fast",))

"""The operations that the sweep runs on each compute unit. Code reads an operand as ``F(0)``: see answers.TYPES."""

from __future__ import annotations

import math
from operator import add, and_, eq, ge, gt, lt, mul, or_, sub, truediv, xor
from typing import Any, Callable, NamedTuple

from . import answers
from .answers import from_small, fused, quotient, to_small, whole
from .operands import BF16, FP8, FP16, FP32, FP64, INT8, INT32, INT64, RAW, Number

CDNA, RDNA, NVIDIA = ("CDNA2", "CDNA3", "CDNA4"), ("RDNA3", "RDNA4"), ("AMPERE", "ADA")
AMD, NEWER_CDNA = CDNA + RDNA, CDNA[1:]
REGISTERS, REGISTER_PASSES = 224, 3  # of the 256 that a lane can name


class Operation(NamedTuple):
    code: str
    gives: str = ""  # the result's type
    answer: Callable[..., Any] | None = None  # none where only the vote can judge
    families: tuple[str, ...] = ()  # by default all
    partner: Callable[[int], int] | None = None  # the thread whose operands the answer also takes


class Kind(NamedTuple):
    title: str
    kernel: str
    numbers: tuple[Number, Number, Number]
    operations: list[Operation]
    share: int = 1  # it runs one in so many rounds

    def of(self, family: str) -> dict[int, Operation]:
        return {place: each for place, each in enumerate(self.operations) if family in (each.families or [family])}


def _voted(families: tuple[str, ...], *codes: str) -> list[Operation]:
    return [Operation(code, families=families) for code in codes]


def _arithmetic(of: str, end: str) -> list[Operation]:
    a, b, c = (f"{of}({word})" for word in range(3))
    return [
        Operation(f"{a} + {b}", of, add),
        Operation(f"{c} - {a}", of, sub),
        Operation(f"{a} * {b}", of, mul),
        Operation(f"{a} / {b}", of, truediv),
        Operation(f"fma{end}({a}, {b}, {c})", of, fused),
        Operation(f"fmax{end}({a}, {b})", of, max),
        Operation(f"fmin{end}({a}, {b})", of, min),
        Operation(f"floor{end}({a})", of, math.floor),
        Operation(f"rint{end}({a})", of, round),
        *_comparisons(of, "<", "=="),
        Operation(f"(u32)({a} != {a} || {b} != {b})", "U", lambda _a, _b: False),
        Operation(f"(u32)!({a} < {c} || {a} > {c})", "U", eq),
    ]


def _comparisons(of: str, *signs: str) -> list[Operation]:
    """Comparisons, each on a different pair of operands, or the compiler would merge them."""
    known = {"<": (lt, 0, 1), "==": (eq, 0, 1), ">": (gt, 1, 2), ">=": (ge, 2, 0)}
    return [
        Operation(f"(u32)({of}({a}) {sign} {of}({b}))", "U", does) for sign in signs for does, a, b in [known[sign]]
    ]


def _integers(of: str, signed: str, width: int) -> list[Operation]:
    a, b, c, count = f"{of}(0)", f"{of}(1)", f"{of}(2)", f"U(1) % {width}"
    return [
        *(Operation(f"{a} {sign} {b}", of, answer) for sign, answer in zip("+-*&|^", (add, sub, mul, and_, or_, xor))),
        Operation(f"{a} << {count}", of, lambda a, n: a << n % width),
        Operation(f"{a} >> {count}", of, lambda a, n: a >> n % width),
        Operation(f"{signed}(0) >> {count}", of, lambda a, n: a >> n % width),
        Operation(f"{a} & ~{c}", of, lambda a, c: a & ~c),
        Operation(f"{b} | ~{c}", of, lambda b, c: b | ~c),
        Operation(f"{a} < {c} ? {a} : {c}", of, min),
        Operation(f"{signed}(0) > {signed}(2) ? {signed}(0) : {signed}(2)", of, max),
        *_comparisons(of, "<", "==", ">="),
        *_comparisons(signed, "<", ">"),
    ]


def _leading_zeros(a: int) -> int:
    return 32 - a.bit_length()


INT32_OPERATIONS = [
    *_integers("U", "S", 32),
    Operation("__umulhi(U(0), U(1))", "U", lambda a, b: a * b >> 32),
    Operation("(u64)U(0) * U(1) + L(2)", "L", lambda a, b, c: a * b + c),
    Operation("(U(0) & 0xFFFFFF) * (U(1) & 0xFFFFFF)", "U", lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF)),
    Operation("(U(1) << 3) + U(2)", "U", lambda a, b: (a << 3) + b),
    Operation("(U(1) + U(2)) << 3", "U", lambda a, b: a + b << 3),
    Operation("U(2) << 5 | U(1)", "U", lambda a, b: a << 5 | b),
    Operation("(U(1) & U(2)) | U(0)", "U", lambda a, b, c: a & b | c),
    Operation("U(0) << 11 | U(1) >> 21", "U", lambda a, b: a << 11 | b >> 21),
    Operation("U(0) >> 7 & 0x7FF", "U", lambda a: a >> 7 & 0x7FF),
    Operation("(u32)__popc(U(0))", "U", lambda a: bin(a).count("1")),
    Operation("(u32)__clz(S(0))", "U", lambda a: _leading_zeros(a % (1 << 32))),
    Operation("__brev(U(0))", "U", lambda a: int(f"{a:032b}"[::-1], 2)),
]
DIVISIONS = [
    Operation("U(0) / (U(1) ? U(1) : 1)", "U", lambda a, b: a // (b or 1)),
    Operation("U(0) % (U(2) ? U(2) : 1)", "U", lambda a, b: a % (b or 1)),
    Operation("S(0) / (S(1) > 0 || S(1) < -1 ? S(1) : 1)", "U", lambda a, b: quotient(a, 1 if b in (0, -1) else b)),
    Operation("L(0) % (L(1) ? L(1) : 1)", "L", lambda a, b: a % (b or 1)),
]
PACKED = [
    Operation("PACKED_FMA(H(0), H(1), H(2))", "H", fused, AMD + NVIDIA),
    Operation("PACKED_FMA(H(0), H(1), HALVES(0x80008000))", "H", mul, AMD + NVIDIA),
    Operation("PACKED_FMA(H(0), HALVES(0x3C003C00), H(1))", "H", add, AMD + NVIDIA),
]


def _fp8(name: str, exponent_bits: int, bias: int, families: tuple[str, ...]) -> list[Operation]:
    return [
        Operation(f"to_{name}(F(0))", "U", lambda a: to_small(a, exponent_bits, bias), families),
        Operation(f"from_{name}(U(2))", "F", lambda a: from_small(a & 255, exponent_bits, bias), families),
    ]


OCP = ("CDNA4", "RDNA4", "ADA")
CONVERSIONS = [
    Operation("(int)F(0)", "S", lambda a: whole(a, -(1 << 31), 1 << 31)),
    Operation("(u32)F(0)", "U", lambda a: whole(a, 0, 1 << 32)),
    Operation("(int)D(1)", "S", lambda a: whole(a, -(1 << 31), 1 << 31)),
    Operation("(double)F(0)", "D", float),
    Operation("(float)D(1)", "F", float),
    Operation("(float)S(2)", "F", float),
    Operation("(float)U(2)", "F", float),
    Operation("(double)S(2)", "D", float),
    Operation("to_halves(P(0))", "H", float, AMD + NVIDIA),
    Operation("from_halves(H(0))", "P", float, AMD + NVIDIA),
    Operation("to_bf16(F(0))", "U", lambda a: to_small(a, 8, 127, 16), ("CDNA4", *NVIDIA)),
    *_voted(AMD, "fmaf(H(0)[0], H(1)[1], F(2))", "__builtin_amdgcn_perm(U(0), U(1), U(2) & 0x07070707)"),
    *_voted((*NEWER_CDNA, "RDNA4"), *(f"__builtin_amdgcn_cvt_pk_f32_{name}(U(2), true)" for name in ("fp8", "bf8"))),
    *_fp8("e4m3", 4, 7, OCP), *_fp8("e5m2", 5, 15, OCP),
    *_fp8("e4m3", 4, 8, ("CDNA3",)), *_fp8("e5m2", 5, 16, ("CDNA3",)),
]  # fmt: skip
FUNCTIONS = [
    *_voted(AMD, *(f"__builtin_amdgcn_{name}f(F(0))" for name in ("exp2", "log", "sqrt", "rsq", "rcp", "sin", "cos"))),
    *_voted(AMD, "__builtin_amdgcn_rcp(D(1))", "__builtin_amdgcn_rsq(D(1))"),
    *_voted(NVIDIA, *(f"{name}_approx(F(0))" for name in ("ex2", "lg2", "sqrt", "rsqrt", "rcp", "sin", "cos", "tanh"))),
    Operation("sqrt(D(1))", "D", lambda a: math.sqrt(a) if a > 0 else None),
]


def _others(*operands: Any) -> Any:
    return operands[len(operands) // 2]


EXCHANGES = [
    Operation("FROM_LANE(U(0), threadIdx.x % LANES ^ 21)", "U", _others, AMD + NVIDIA, lambda thread: thread ^ 21),
    Operation("FROM_NEIGHBOUR(U(0))", "U", _others, AMD + NVIDIA, lambda thread: thread ^ 1),
    Operation("(u32)__builtin_amdgcn_readlane(U(0), 19)", "U", _others, CDNA, lambda thread: thread & ~63 | 19),
    *_voted(AMD + NVIDIA, "FROM_LANE(U(0), U(1) % LANES)", "BALLOT(U(0) & 1)"),
]


def _next(thread: int) -> int:
    return (thread + 1) % 256


def _scatters(place: str) -> list[Operation]:
    narrow = [("unsigned char", 255), ("unsigned short", 65535)]
    return [
        *(
            Operation(f"(u32)pass_on({place}, turn, ({name})U(0))", "U", lambda _a, b, m=most: b & m, partner=_next)
            for name, most in narrow
        ),
        Operation(f"pass_on({place}, turn, U(0))", "U", _others, partner=_next),
        Operation(f"pass_on({place}, turn, L(0))", "L", _others, partner=_next),
        Operation(f"pass_on({place}, turn, Two{{{{U(0), U(1)}}}})"),
        Operation(f"pass_on({place}, turn, Words{{{{L(0), L(1)}}}})"),
    ]


def _atomics(place: str) -> list[Operation]:
    known = [("Add", "U", add), ("Add", "L", add), ("Add", "F", add), ("Max", "U", max), ("Xor", "U", xor)]
    return [
        *(
            Operation(
                f"atomically({place}, turn, {of}(0), {of}(1), {name}())",
                of,
                lambda own, _b, _a, given, does=does: does(own, given),
                partner=_next,
            )
            for name, of, does in known
        ),
        Operation(f"atomically({place}, turn, U(0), U(1), Swap())"),
    ]


def _held(shape: str) -> int:
    """How many of a product's sums each of 64 lanes has."""
    return 16 if "32x32" in shape else 4


def _mfma(families: tuple[str, ...], factor: str, sums: str, *shapes: str) -> list[Operation]:
    codes = (
        f"__builtin_amdgcn_mfma_{shape}(AS({factor}, 0), AS({factor}, 4), AS({sums}{_held(shape)}, 8), 0, 0, 0)"
        for shape in shapes
    )
    return _voted(families, *codes)


def _wmma(family: str, name: str, factor: str) -> Operation:
    a, b, end = f"AS({factor}, 0)", f"AS({factor}, 4)", "_gfx12" * (family == "RDNA4")
    given = f"true, {a}, true, {b}, AS(Ints8, 8), false" if "iu8" in name else f"{a}, {b}, AS(Floats8, 8)"
    return Operation(f"__builtin_amdgcn_wmma_{name}_w32{end}({given})", families=(family,))


def _mma(name: str, families: tuple[str, ...] = NVIDIA) -> Operation:
    return Operation(f"mma_{name}(AS(Four, 0), AS(Two, 4), AS(Four, 8))", families=families)


def _scaled(shape: str, sums: int, form: int) -> Operation:
    """The forms are FP8, BF8, FP6, BF6 and FP4, from 0."""
    given = f"AS(Ints8, 0), AS(Ints8, 4), AS(Floats{sums}, 8), {form}, {form}, 0, 120 + turn % 16, 0, 134 - turn % 13"
    return Operation(f"__builtin_amdgcn_mfma_scale_f32_{shape}_f8f6f4({given})", families=("CDNA4",))


MATRIX_FP16 = [
    *_mfma(CDNA, "Halves4", "Floats", "f32_16x16x16f16", "f32_32x32x8f16"),
    *_mfma(("CDNA4",), "Halves8", "Floats", "f32_16x16x32_f16", "f32_32x32x16_f16"),
    _wmma("RDNA3", "f32_16x16x16_f16", "Halves16"), _wmma("RDNA4", "f32_16x16x16_f16", "Halves8"), _mma("f16"),
]  # fmt: skip
MATRIX_BF16 = [
    *_mfma(CDNA, "Shorts4", "Floats", "f32_16x16x16bf16_1k", "f32_32x32x8bf16_1k"),
    *_mfma(("CDNA4",), "Brains8", "Floats", "f32_16x16x32_bf16", "f32_32x32x16_bf16"),
    _wmma("RDNA3", "f32_16x16x16_bf16", "Shorts16"), _wmma("RDNA4", "f32_16x16x16_bf16", "Shorts8"), _mma("bf16"),
]  # fmt: skip
MATRIX_FP32 = [
    *_mfma(CDNA, "float", "Floats", "f32_16x16x4f32", "f32_32x32x2f32"),
    *_mfma(("CDNA3",), "Floats2", "Floats", "f32_16x16x8_xf32", "f32_32x32x4_xf32"),
    _mma("tf32"),
]
MATRIX_FP64 = [
    *_mfma(CDNA, "double", "Doubles", "f64_16x16x4f64"),
    *_voted(NVIDIA, "mma_f64(D(0), D(4), AS(Doubles2, 8))"),
]
MATRIX_INT8 = [
    *_mfma(("CDNA2",), "int", "Ints", "i32_16x16x16i8", "i32_32x32x8i8"),
    *_mfma(NEWER_CDNA, "long", "Ints", "i32_16x16x32_i8", "i32_32x32x16_i8"),
    *_mfma(("CDNA4",), "Ints4", "Ints", "i32_16x16x64_i8", "i32_32x32x32_i8"),
    _wmma("RDNA3", "i32_16x16x16_iu8", "Ints4"), _wmma("RDNA4", "i32_16x16x16_iu8", "Ints2"), _mma("s8"),
]  # fmt: skip
MATRIX_FP8 = [
    *_mfma(NEWER_CDNA, "long", "Floats", "f32_16x16x32_fp8_fp8", "f32_32x32x16_fp8_fp8", "f32_16x16x32_bf8_bf8"),
    _wmma("RDNA4", "f32_16x16x16_fp8_fp8", "Ints2"), _mma("e4m3", ("ADA",)), _mma("e5m2", ("ADA",)),
]  # fmt: skip
MATRIX_SCALED = [
    *(_scaled("16x16x128", 4, form) for form in range(5)),
    *(_scaled("32x32x64", 16, f) for f in (0, 2, 4)),
]

KINDS = (
    Kind("FP64 arithmetic", "floats", (FP64,) * 3, _arithmetic("D", "")),
    Kind("FP32 arithmetic", "floats", (FP32,) * 3, [
        *_arithmetic("F", "f"),
        Operation("fabsf(F(1)) + F(2)", "F", lambda a, b: abs(a) + b),  # the plain sum may become half of a packed one
        Operation("__builtin_amdgcn_fmed3f(F(0), F(1), F(2))", "F", lambda *three: sorted(three)[1], AMD),
        *_voted(AMD, "(u32)__builtin_amdgcn_classf(F(0), U(1))"),
    ]),
    Kind("packed FP32 arithmetic", "floats", (FP32,) * 3, [
        Operation("PACKED_FMA(P(0), P(1), P(2))", "P", fused, CDNA),
        Operation("P(1) * P(2)", "P", mul, CDNA),
        Operation("P(1) + P(2)", "P", add, CDNA),
    ]),
    Kind("packed FP16 arithmetic", "floats", (FP16,) * 3, PACKED),
    Kind("packed BF16 arithmetic", "floats", (BF16,) * 3, _voted(NVIDIA, "fma_bf16(U(0), U(1), U(2))")),
    Kind("32-bit integer arithmetic", "integers", (INT32,) * 3, INT32_OPERATIONS),
    Kind("64-bit integer arithmetic", "integers", (INT64,) * 3, _integers("L", "T", 64)),
    Kind("integer division", "integers", (INT64,) * 3, DIVISIONS),
    Kind("conversions", "floats", (FP32, FP64, INT32), CONVERSIONS),
    Kind("exponentials, logarithms and roots", "floats", (FP32, FP64, RAW), FUNCTIONS),
    Kind("lane exchange", "integers", (RAW,) * 3, EXCHANGES),
    Kind("the scalar unit", "scalar", (INT32,) * 3, [*INT32_OPERATIONS, *_integers("L", "T", 64)]),
    Kind("gathers and scatters", "memory", (RAW,) * 3, [*_scatters("lds"), *_scatters("scratch")], 32),
    Kind("atomics", "memory", (FP32, FP32, RAW), [*_atomics("lds"), *_atomics("scratch")], 16),
    Kind("the LDS", "memory", (RAW,) * 3, [Operation("lds_pattern(L(0), lds_pairs)", "L", lambda _a: 0)], 128),
    Kind("the cache", "memory", (RAW,) * 3, [Operation("read_cached(cached, turn, seed)", "L", lambda: 0)], 128),
    Kind("the registers", "registers", (RAW,) * 3, [
        Operation("registers(U(0), passes)", "U", lambda a: answers.registers(a, REGISTERS, REGISTER_PASSES)),
    ], 64),
    Kind("FP16 matrix products", "matrix", (FP16, FP16, FP32), MATRIX_FP16, 2),
    Kind("BF16 matrix products", "matrix", (BF16, BF16, FP32), MATRIX_BF16, 2),
    Kind("FP32 matrix products", "matrix", (FP32,) * 3, MATRIX_FP32, 2),
    Kind("FP64 matrix products", "matrix", (FP64,) * 3, MATRIX_FP64, 2),
    Kind("INT8 matrix products", "matrix", (INT8, INT8, INT32), MATRIX_INT8, 2),
    Kind("FP8 matrix products", "matrix", (FP8, FP8, FP32), MATRIX_FP8, 2),
    Kind("scaled FP8, FP6 and FP4 matrix products", "matrix", (FP8, FP8, FP32), MATRIX_SCALED, 2),
)  # fmt: skip

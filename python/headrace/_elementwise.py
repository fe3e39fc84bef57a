"""NumPy's ufuncs as expressions of `calc`. NumPy decides the types, and chains are fused."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _array, _core, _sources
from ._errors import UsageError

DType = np.dtype[Any]

_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "floor_divide": "//",
    "remainder": "%",
    "power": "**",
    "float_power": "**",
    "bitwise_and": "&",
    "bitwise_or": "|",
    "bitwise_xor": "^",
    "left_shift": "<<",
    "right_shift": ">>",
}
_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
_UNARY = (
    "sign square sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh "
    "tanh floor ceil trunc rint isnan isinf isfinite deg2rad rad2deg"
)
_BINARY = "minimum maximum arctan2 hypot"

_TEMPLATES = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in (_OPERATORS | _COMPARISONS).items()},
    **{name: f"{name}({{0}})" for name in _UNARY.split()},
    **{name: f"{name}({{0}}, {{1}})" for name in _BINARY.split()},
    "absolute": "abs({0})",
    "fabs": "abs({0})",
    "negative": "-{0}",
    "positive": "{0}",
    "conjugate": "conj({0})",
    "reciprocal": "1 / {0}",
    "exp2": "2.0 ** {0}",
    "radians": "deg2rad({0})",
    "degrees": "rad2deg({0})",
    "fmin": "where(isnan({0}) | ({1} < {0}), {1}, {0})",
    "fmax": "where(isnan({0}) | ({1} > {0}), {1}, {0})",
    "invert": "~{0}",
    "logical_not": "{0} == 0",
    "logical_and": "({0} != 0) & ({1} != 0)",
    "logical_or": "({0} != 0) | ({1} != 0)",
    "logical_xor": "({0} != 0) != ({1} != 0)",
}
_UNCHANGED = dict.fromkeys(("floor", "ceil", "trunc", "conjugate"), "{0}")
_FOR_BOOL = _UNCHANGED | {"add": "{0} | {1}", "multiply": "{0} & {1}", "absolute": "{0}"}
_FOR_INTEGERS = _UNCHANGED | {
    "floor_divide": "where({1} == 0, 0, {0} // {1})",
    "remainder": "where({1} == 0, 0, {0} % {1})",
    "fmin": "minimum({0}, {1})",
    "fmax": "maximum({0}, {1})",
}


@dataclass(frozen=True)
class Formula:
    """An expression in which each array is `a` and its `id`."""

    text: str
    arrays: dict[str, _core.Array]
    is_wide: bool = False
    """Whether it is computed in float64. Formulas that differ in this are not fused."""

    @staticmethod
    def of(handle: _core.Array) -> Formula:
        return Formula(f"a{id(handle)}", {f"a{id(handle)}": handle})

    def built(self, dtype: DType) -> _core.Array:
        # The result takes its labels from x.
        names = {name: f"x{number or ''}" for number, name in enumerate(self.arrays)}
        text = re.sub(r"\ba\d+", lambda found: names[found[0]], self.text)
        arrays = {names[name]: handle for name, handle in self.arrays.items()}
        if dtype.kind != "c":
            return _core.calc(text, arrays, dtype.name)
        result = _core.calc(text, arrays, None)
        return result if result.dtype == dtype else _core.calc(f"{dtype}({text})", arrays, None)


def operand_of(value: Any) -> Any:
    """Returns a scalar or an Array."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    if value is None or isinstance(value, str):
        raise TypeError(f"{value!r} is neither a number nor an array")
    if isinstance(value, bool):
        return np.bool_(value)
    return (
        value if isinstance(value, np.generic | int | float | complex) else _sources.asarray(value)
    )


def apply_ufunc(ufunc: np.ufunc, values: Sequence[Any], dtype: Any = None) -> _array.Array:
    name = ufunc.__name__
    operands = [operand_of(value) for value in values]
    given = [getattr(each, "dtype", type(each)) for each in operands]
    signature = (None,) * len(given) + (np.dtype(dtype),)
    options: dict[str, Any] = {} if dtype is None else {"signature": signature}
    resolved = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout), **options)
    types: Sequence[DType | None] = resolved[:-1]
    result = resolved[-1]
    if name not in _TEMPLATES or (name == "reciprocal" and result.kind in "iu"):
        raise TypeError(f"numpy.{name} is not supported; apply it with headrace.map_chunks")

    template = _TEMPLATES[name]
    if name.startswith("logical_"):
        types = [np.result_type(each) for each in given]
    elif name in _COMPARISONS:
        # An integer is compared exactly, even if the array's type cannot hold it.
        types = [
            None if type(each) is int and own.kind in "iu" else own
            for each, own in zip(operands, resolved, strict=False)
        ]
    elif result.kind == "b":
        template = _FOR_BOOL.get(name, template)
    elif result.kind in "iu":
        count = operands[-1]
        if name == "power" and np.isscalar(count) and result.type(count) < 0:
            raise UsageError("integers have no negative powers; convert them to floats first")
        if name.endswith("_shift") and np.isscalar(count) and not 0 <= result.type(count) <= 64:
            operands[1] = 64
        template = _wrapping(name, _FOR_INTEGERS.get(name, template), result)
    return combine(template, operands, types, result)


def _wrapping(name: str, template: str, dtype: DType) -> str:
    """Integers of up to 32 bits keep the low bits of the exact result."""
    if dtype.itemsize == 8:
        return template
    if name in ("multiply", "square", "power"):
        template = template.replace("{0}", ("uint64" if dtype.kind == "u" else "int64") + "({0})")
    return f"{dtype}({template})"


def where(condition: Any, yes: Any, no: Any) -> _array.Array:
    choices = [operand_of(yes), operand_of(no)]
    dtype = np.result_type(*(getattr(each, "dtype", each) for each in choices))
    test = _sources.asarray(condition).astype(bool)
    return combine("where({0}, {1}, {2})", [test, *choices], [test.dtype, dtype, dtype], dtype)


def unary(function: str, array: _array.Array, dtype: DType) -> _array.Array:
    return combine(function + "({0})", [array], [array.dtype], dtype)


def combine(
    template: str, operands: Sequence[Any], types: Sequence[DType | None], result: DType
) -> _array.Array:
    """Fills a template with operands, each of which is first converted to its type."""
    pairs = list(zip(operands, types, strict=True))
    arrays = [(each, dtype) for each, dtype in pairs if isinstance(each, _array.Array) and dtype]
    is_wide = any(_is_wide(dtype) for _, dtype in arrays)
    if all(dtype.kind == "b" for _, dtype in arrays):
        is_wide = any(each.formula and each.formula.is_wide for each, _ in arrays)

    def filled(fuses: bool) -> _array.Array:
        terms = [_term(each, dtype, is_wide if fuses else None) for each, dtype in pairs]
        text = template.format(*(term.text for term in terms))
        used = {name: handle for term in terms for name, handle in term.arrays.items()}
        formula = Formula(text, used, is_wide)
        # Other types are rounded or wrapped after each operation.
        is_fusible = result.kind == "b" or (result.char in "fdFD" and _is_wide(result) == is_wide)
        return _array.Array(formula.built(result), formula if is_fusible else None)

    try:
        return filled(fuses=True)
    except UsageError:
        pass  # It may be past the limits of one expression.
    try:
        return filled(fuses=False)
    except UsageError as error:
        if "complex" in str(error):
            raise TypeError(str(error)) from None
        raise


def _is_wide(dtype: DType) -> bool:
    return not np.can_cast(dtype, np.complex64)


def _term(operand: Any, dtype: DType | None, is_wide: bool | None) -> Formula:
    if dtype is None or not isinstance(operand, _array.Array):
        return Formula(_literal(operand if dtype is None else dtype.type(operand).item()), {})
    if dtype.kind == "c" and operand.dtype.kind != "c":
        dtype = np.finfo(dtype).dtype
    formula = operand.formula
    if formula and formula.is_wide == is_wide and operand.dtype == dtype:
        return Formula(f"({formula.text})", formula.arrays)
    loaded = Formula.of(operand.handle)
    is_implied = (
        dtype.kind == "f" and operand.itemsize < 8 and _is_wide(operand.dtype) == _is_wide(dtype)
    )
    if operand.dtype == dtype or is_implied:
        return loaded
    return Formula(f"{dtype}({loaded.text})", loaded.arrays)


def _literal(number: complex) -> str:
    if isinstance(number, complex):
        if number.imag == 0:
            return _literal(number.real)
        return f"({_literal(number.real)} + {_literal(number.imag)} * 1j)"
    if isinstance(number, bool):
        return "(0 == 0)" if number else "(0 == 1)"
    return f"({number!r})" if repr(number).startswith("-") else repr(number)


def astype(array: _array.Array, dtype: DType) -> _array.Array:
    if dtype == array.dtype:
        return array
    if array.dtype.kind == "c" and dtype.kind != "c":
        if dtype.kind != "b":
            raise TypeError("the imaginary part would be lost; take .real or abs() first")
        return array != 0
    # A cast keeps more attributes, but it rounds and does not wrap around.
    if dtype.kind in "bf" or (dtype.kind != "c" and np.can_cast(array.dtype, dtype)):
        return _array.Array(_core.cast(array.handle, dtype.name))
    return unary(dtype.name, array, dtype)

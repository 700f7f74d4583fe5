"""Matrix products with bfloat16 operands and float32 sums, in derivatives too.

JAX differentiates such a product into one with a float32 operand, and XLA's CPU back end
has a bfloat16 kernel only for float32 results. Either way the backward pass would run at
float32 speed. As a primitive of its own, the product's derivatives are products again, and
under `vmap` a shared weight still gets its gradient from one product over the whole batch.
"""

import string
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from grmr_jax.layers import cpu


def product(
    spec: str, left: Float[Array, "..."], right: Float[Array, "..."], dtype: DTypeLike
) -> Float[Array, "..."]:
    """`einsum` of two operands rounded to `dtype`. Each index must stand in two terms or more."""
    if dtype == jnp.bfloat16:
        return _product.bind(left, right, spec=spec)
    return jnp.einsum(spec, left, right, precision="highest")


def is_product(primitive: Primitive, *_operands: Any, **_options: Any) -> bool:
    """A policy for `jax.checkpoint`. JAX's own would not know the bfloat16 product."""
    return primitive in (_product, jax.lax.dot_general_p)


def _terms(spec: str) -> list[str]:
    return spec.replace("->", ",").split(",")


def _rounded(operand: Array) -> Array:
    return operand.astype(jnp.bfloat16)


def _evaluate(left: Array, right: Array, *, spec: str) -> Array:
    return jnp.einsum(spec, _rounded(left), _rounded(right), preferred_element_type=jnp.float32)


def _result_shape(left: Any, right: Any, *, spec: str) -> jax.core.ShapedArray:
    left_term, right_term, out = _terms(spec)
    sizes = dict(zip(left_term + right_term, left.shape + right.shape, strict=True))
    return jax.core.ShapedArray(tuple(sizes[index] for index in out), jnp.float32)


def _transpose(cotangent: Array, left: Any, right: Any, *, spec: str) -> tuple[Array | None, ...]:
    left_term, right_term, out = _terms(spec)
    cotangent = ad.instantiate_zeros(cotangent)
    if ad.is_undefined_primal(left):
        gradient = _product.bind(cotangent, right, spec=f"{out},{right_term}->{left_term}")
        return gradient.astype(left.aval.dtype), None
    gradient = _product.bind(left, cotangent, spec=f"{left_term},{out}->{right_term}")
    return None, gradient.astype(right.aval.dtype)


def _batch(operands: tuple[Array, ...], axes: tuple[int | None, ...], *, spec: str) -> Any:
    new = next(letter for letter in string.ascii_letters if letter not in spec)
    *terms, out = _terms(spec)
    left, right = (
        term if axis is None else term[:axis] + new + term[axis:]
        for term, axis in zip(terms, axes, strict=True)
    )
    return _product.bind(*operands, spec=f"{left},{right}->{new}{out}"), 0


_product = Primitive("bfloat16_product")
_product.def_impl(_evaluate)
_product.def_abstract_eval(_result_shape)
mlir.register_lowering(_product, mlir.lower_fun(_evaluate, multiple_results=False))
mlir.register_lowering(
    _product, mlir.lower_fun(cpu.bfloat16_product, multiple_results=False), "cpu"
)
# Rounding the other operand here halves what the backward pass has to keep.
ad.defjvp(
    _product,
    lambda tangent, left, right, spec: _product.bind(tangent, _rounded(right), spec=spec),
    lambda tangent, left, right, spec: _product.bind(_rounded(left), tangent, spec=spec),
)
ad.primitive_transposes[_product] = _transpose
batching.primitive_batchers[_product] = _batch

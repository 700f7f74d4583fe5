"""`check_rule`: whether a rule keeps the contract, tried in a small stand-in for the decoder."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from grmr_jax.layers.attention import MASKED, masked_softmax
from grmr_jax.layers.model_def import ModelDef, Weights
from grmr_jax.layers.pointer import KINDS, Logits
from grmr_jax.layers.trees import forms, named_arrays, stacked
from grmr_jax.memory.rule import Encoded, MemoryRule, keyed
from grmr_jax.modes import usual_modes

WIDTH, TOKENS, QUESTION_TOKENS, TURNS = 16, 7, 3, 12


class RuleError(AssertionError):
    """Its message says what is wrong with the rule, and what to mend."""


class RuleOutputs(NamedTuple):
    """All of a turn that the rest of the model gets from a rule."""

    read: Float[Array, "*turns tokens width"]
    query: Float[Array, "*turns width"]
    loss: Float[Array, "*turns"]


def check_rule(make: Callable[..., MemoryRule], **settings: Any) -> None:
    """Raise a RuleError unless `make(width, rngs=..., **settings)` keeps the contract."""
    with usual_modes(), jax.default_matmul_precision("highest"):
        try:
            _check(partial(make, WIDTH, **settings))
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            raise RuleError(
                "The rule turns an array into a Python or NumPy value, which it can't do in a "
                "batch. Use jnp.where in place of `if`, and jax.numpy in place of numpy."
            ) from error
        except jax.errors.NonConcreteBooleanIndexError as error:
            raise RuleError(
                "The rule indexes with a mask, which gives no fixed shape. Multiply by the mask, "
                "or use jnp.where."
            ) from error


def _check(make: Callable[..., MemoryRule]) -> None:
    rng, rule = np.random.default_rng(0), make(rngs=nnx.Rngs(0))
    if jax.tree.leaves(nnx.state(rule, nnx.Not(nnx.Param))):
        raise RuleError(
            "The rule holds an array that is no nnx.Param, such as a dropout layer's key. "
            "Make it a Param, or keep it in the memory, or compute it where it is used. "
            "For dropout, give `read` or `write` a parameter named `key`."
        )
    # Weights that start at zero would hide faults in all that they multiply.
    noisy = jax.tree.map(lambda leaf: leaf + 0.1 * rng.normal(size=leaf.shape), nnx.state(rule))
    nnx.update(rule, noisy)
    one, other = _conversation(rng), _conversation(rng)
    outputs = _step_by_step(rule, *one)
    _step_by_step(rule, *one, jax.random.key(0))  # As in training.

    altered = jax.tree.map(lambda a, b: np.concatenate([a[:2], b[2:]]), one[1], other[1])
    other_outputs = _step_by_step(rule, *other)
    if not _same(_first(outputs, 2), _first(_step_by_step(rule, one[0], altered), 2)):
        raise RuleError(
            "A turn's result depends on later turns or on other conversations, so the rule keeps "
            "state outside of its memory, or draws random numbers. Put all that changes in the "
            "memory that `write` returns, and draw only from a parameter named `key`."
        )

    model_def = ModelDef(lambda rngs: make(rngs=rngs))
    weights = dict(zip(model_def.shapes, jax.tree.leaves(noisy), strict=True))
    run = jax.jit(
        lambda weights, *batch: jax.vmap(partial(_scanned, model_def.bind(weights)))(*batch)
    )
    if not _same(run(weights, *stacked(one, other)), stacked(outputs, other_outputs)):
        raise RuleError(
            "A compiled batch differs from single steps. Compute from the arguments and the "
            "nnx.Params alone, and make every random weight from `rngs`."
        )

    for part, padded in (
        ("passage", (_padded(one[0], rng), one[1])),
        ("question", (one[0], _padded(one[1], rng))),
    ):
        found = run(weights, *stacked(padded))
        if not _same(stacked(outputs), found._replace(read=found.read[:, :, :TOKENS])):
            raise RuleError(
                f"The {part}'s padding changes the result. Its states hold anything, so leave them "
                "out of each sum, mean and softmax with `mask`, or use `summary`."
            )
    _check_gradients(run, weights, one)


def _check_gradients(run: Callable[..., RuleOutputs], weights: Weights, conversation: Any) -> None:
    # A batch is filled up with rows of zeros and with empty questions, whose results are not used.
    empty = jax.tree.map(np.zeros_like, conversation)
    batch = stacked(conversation, empty, (conversation[0], empty[1]))
    texts = dict(zip(("the passage", "the question"), batch, strict=True))

    def loss(weights: Weights, floats: dict[str, Any]) -> Array:
        outputs = run(weights, *(Encoded._make([*floats[key], texts[key].mask]) for key in texts))
        return sum((jnp.sin(part[0] + 1).sum() for part in outputs), jnp.zeros(()))

    floats = {key: (text.states, text.summary) for key, text in texts.items()}
    gradients, of_texts = jax.jit(jax.grad(loss, (0, 1)))(weights, floats)
    every = gradients | {key: np.append(*parts) for key, parts in of_texts.items()}
    if names := [name for name, each in every.items() if not np.isfinite(each).all()]:
        raise RuleError(
            f"The gradient of {', '.join(names)} is not finite. A padded row or turn has zeros "
            "and an empty mask: add a little under each root and to each divisor, and avoid norm()."
        )
    if names := [name for name, each in gradients.items() if not np.any(each)]:
        raise RuleError(
            f"No gradient reaches {', '.join(names)}. Use each weight on the way to `read`, "
            "`query` or the trace named loss, past any stop_gradient or argmax, or remove it."
        )


def bare_turn(
    rule: MemoryRule,
    encoded: Encoded,
    memory: Any,
    question: Encoded,
    key: PRNGKeyArray | None = None,
) -> tuple[Any, RuleOutputs]:
    """Each of the rule's methods once, with next to nothing in the reader's place."""
    read = keyed(rule.read, key)(memory, encoded, question)
    _require_shape("read", read, encoded.states.shape, "(tokens, width)")
    states = jnp.tanh(read + question.summary)
    summary = masked_softmax(states.sum(axis=-1), encoded.mask) @ states
    written = keyed(rule.write, key)(memory, Encoded(states, summary, encoded.mask), question)
    _require_same_form("write", written, memory)
    query = rule.query(written)
    _require_shape("query", query, encoded.summary.shape, "(width,)")
    start, end = (jnp.where(encoded.mask, states @ each, MASKED) for each in (query, -query))
    observed = rule.observe(written, Logits(start, end, query[: len(KINDS)]))
    _require_same_form("observe", observed, memory)
    traces = rule.traces(observed)
    if not (isinstance(traces, dict) and all(isinstance(v, jax.Array) for v in traces.values())):
        raise RuleError("`traces` must give a dict from names to JAX arrays.")
    loss = traces.get("loss", jnp.zeros(()))
    _require_shape("traces", loss, (), "a single number as the trace named loss")
    return observed, RuleOutputs(read, query, loss)


def _step_by_step(
    rule: MemoryRule, encoded: Encoded, questions: Encoded, key: PRNGKeyArray | None = None
) -> RuleOutputs:
    encoded, turns = jax.device_put(encoded), []
    memory = rule.start(encoded)
    for question in zip(*questions, strict=True):
        memory, outputs = bare_turn(rule, encoded, memory, jax.device_put(Encoded(*question)), key)
        turns.append(outputs)
    if not all(np.isfinite(np.asarray(part)).all() for outputs in turns for part in outputs):
        raise RuleError("`read` or `query` is not finite. Keep divisors and roots away from 0.")
    return stacked(*turns)


def _scanned(rule: MemoryRule, encoded: Encoded, questions: Encoded) -> RuleOutputs:
    return jax.lax.scan(partial(bare_turn, rule, encoded), rule.start(encoded), questions)[1]


def _require_shape(method: str, found: Any, shape: tuple[int, ...], wanted: str) -> None:
    if (given := getattr(found, "shape", found)) != shape:
        raise RuleError(f"`{method}` gives {given}, and must give {wanted}, here {shape}.")


def _require_same_form(method: str, found: Any, memory: Any) -> None:
    before, after = (
        forms(named_arrays(jax.tree.map(jnp.asarray, each))) for each in (memory, found)
    )
    if before != after or len(set(map(jax.tree.structure, (found, memory)))) > 1:
        raise RuleError(
            f"`{method}` changes the memory's form from {before} to {after}. It is a scan's carry, "
            "so give it its final structure, shapes and types in `start`, and overwrite in place "
            "of appending."
        )


def _conversation(rng: np.random.Generator) -> tuple[Encoded, Encoded]:
    def encoded(*shape: int) -> Encoded:
        states = rng.uniform(-1, 1, (*shape, WIDTH)).astype(np.float32)
        return Encoded._make([states, states.mean(axis=-2), np.ones(shape, bool)])

    return encoded(TOKENS), encoded(TURNS, QUESTION_TOKENS)


def _padded(encoded: Encoded, rng: np.random.Generator) -> Encoded:
    junk = rng.normal(0, 3, encoded.states.shape).astype(np.float32)
    states = np.concatenate([encoded.states, junk], axis=-2)
    mask = np.concatenate([encoded.mask, ~encoded.mask], axis=-1)
    return Encoded._make([states, encoded.summary, mask])


def _first(outputs: RuleOutputs, turns: int) -> RuleOutputs:
    return RuleOutputs._make(part[:turns] for part in outputs)


def _same(one: RuleOutputs, other: RuleOutputs) -> bool:
    return all(map(partial(np.allclose, rtol=1e-3, atol=1e-4), one, other))

"""`grmr check`, and what the training step becomes on an accelerator."""

import json
import re

import jax
import jax.numpy as jnp
import pytest
from commands import as_options, configured, grmr, python_without
from samples import ENCODERS, TINY_SCAN

from grmr_jax.checking import check, kernels, stand_ins
from grmr_jax.checking.trial import Trial
from grmr_jax.layers import bilstm
from grmr_jax.readers.examples import collate
from grmr_jax.readers.grmr import reader_type
from grmr_jax.runs.config import load_config, presets
from grmr_jax.training.devices import Devices

SIZES = [stand_ins.Size(40, [5, 4])] * 2
TINY = {
    "grmr": ("demo", {"model.hidden": 4}),
    "bert": (
        "impfeat_quac",
        {"model.encoder": ENCODERS / "bert", "model.window": 64, "model.question_tokens": 16},
    ),
    "scan": ("scan_coqa", TINY_SCAN),
}


def lowered(reader, monkeypatch, settings, platforms=("tpu", "cuda")):
    """The training step's program for a TPU and for a GPU, as it would be built on one."""
    start = Devices.__init__

    def elsewhere(self, *arguments):
        start(self, *arguments)
        self.platform = "tpu"

    monkeypatch.setattr(Devices, "__init__", elsewhere)
    preset, tiny = TINY[reader]
    trial = Trial(load_config(preset, tiny | settings | {"train.batch_size": 2}), SIZES)
    examples = trial.model.reader_type.examples(
        [trial.model.reader_type.stand_in(stand_ins.conversations(SIZES))]
    )
    batch = collate(examples, trial.plan.epoch(0, 0)[0], range(2))
    traced = trial.stepper.trace(trial.stepper.shapes, batch)
    return traced, [traced.lower(lowering_platforms=(each,)).as_text() for each in platforms]


def loop_lengths(jaxpr):
    """Of every loop in a traced program, as often as it stands there."""
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("scan", "while"):
            yield equation.params.get("length"), equation.params.get("unroll")
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from loop_lengths(inner)


@pytest.mark.parametrize("reader", TINY)
def test_float32_has_full_precision_and_dropout_no_bytes(reader, monkeypatch):
    traced, programs = lowered(reader, monkeypatch, {"model.precision": "float32"})
    for program in programs:
        products = re.findall(r"stablehlo\.dot_general .*", program)
        assert len(products) > 20 and all("HIGHEST, HIGHEST" in each for each in products)
        assert "xui8>" not in program
    if reader == "scan":  # One loop over the two turns, and one back.
        assert [length for length, _ in loop_lengths(traced.jaxpr)] == [2, 2]


@pytest.mark.parametrize(
    ("memory", "settings", "loops"),
    [(2**36, {}, 6), (2**10, {}, 9), (2**36, {"model.cell": "mingru"}, 0)],
)
def test_a_turns_loops_over_tokens(monkeypatch, memory, settings, loops):
    monkeypatch.setattr(reader_type, "_device_memory", lambda: memory)
    traced, programs = lowered("grmr", monkeypatch, settings)
    over_tokens = [unroll for length, unroll in loop_lengths(traced.jaxpr) if length == 48]
    # The passage's own encoder adds a loop each way, once for the conversation.
    assert over_tokens == [8] * (loops and loops + 2)
    assert all(program.count("stablehlo.while") == 2 for program in programs) == (loops == 0)


def test_the_lstms_kernel_leaves_only_the_loops_over_turns(monkeypatch):
    monkeypatch.setattr(reader_type, "has_kernel", lambda *_: True)
    settings = {"model.unroll": "kernel", "model.hidden": 64, "model.precision": "bfloat16"}
    _, [program] = lowered("grmr", monkeypatch, settings, platforms=["cuda"])
    assert "mosaic_gpu" in program and program.count("stablehlo.while") == 2


def test_it_needs_no_spacy_and_leaves_nothing(tmp_path):
    settings = {"model.hidden": 4, "train.shapes": 1, "model.precision": "bfloat16"}
    settings |= {"data.train": "demo:train[:8]", "features.spacy": "absent"}
    settings |= {"model.unroll": "kernel"}
    arguments = "check", "grmr_coqa", "--json", "--workdir", tmp_path, *as_options(settings)
    absent = ["spacy", "tensorflow_datasets", "huggingface_hub", "resource", "array_record"]
    record = json.loads(python_without(absent, *arguments))
    assert record["passed"] and len(record["findings"]) == 8 and not list(tmp_path.iterdir())
    assert record["forecast"]["steps"] == 30 and min(record["forecast"].values()) > 0
    assert "the usual loop is used" in record["notes"][-1]


@pytest.mark.parametrize("fault", ["loop", "attention"])
def test_a_wrong_kernel_is_found(monkeypatch, fault):
    update, attend = bilstm.lstm_update, jax.nn.dot_product_attention
    if fault == "loop":
        monkeypatch.setattr(bilstm, "lstm_update", lambda gates, cell: update(gates, 0.9 * cell))
    else:
        monkeypatch.setattr(jax.nn, "dot_product_attention", lambda *x, **_: attend(*x))
    findings = kernels.check_kernels(Devices(1, "bfloat16"), Devices(1, "float32"), "xla")
    failed = {each.name.partition(",")[0] for each in findings if not each.passed}
    assert failed == {"the LSTM's loop" if fault == "loop" else "fused attention"}


@pytest.mark.thorough
def test_the_command_fails_on_wrong_products_and_names_an_unused_gpu(tmp_path, monkeypatch):
    product = kernels.products.product
    monkeypatch.setattr(kernels.products, "product", lambda *x: jnp.round(product(*x) / 4) * 4)
    monkeypatch.setattr(check, "GPU_FILES", [tmp_path])
    settings = {"model.hidden": 4, "model.precision": "float32"}
    result = grmr("check", "--workdir", tmp_path, *as_options(settings), status=1)
    assert "FAILED  products" in result.stdout and "JAX isn't using it" in result.stdout


@pytest.mark.parametrize("preset", presets())
def test_every_presets_encoder_has_a_stand_in(preset):
    encoder = configured(preset).model.encoder
    assert not encoder or stand_ins.encoder(encoder).spec.architecture.width == 768

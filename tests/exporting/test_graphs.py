"""StableHLO and ONNX. The latter needs the `onnx` extra."""

import importlib.util
import subprocess
import sys
from importlib import import_module

import jax
import numpy as np
import pytest
from commands import ROOT, grmr, train_tiny
from samples import ENCODERS, STORED, STORY, own_file, saved_lines

import grmr_jax
from grmr_jax.data import sources
from grmr_jax.exporting import stablehlo
from grmr_jax.layers.trees import named_arrays
from grmr_jax.runs.trained import Trained

HAS_ONNX = importlib.util.find_spec("jax2onnx") is not None
FORMATS = [
    "stablehlo",
    pytest.param("onnx", marks=pytest.mark.skipif(not HAS_ONNX, reason="no extra")),
]
VARIANTS = {
    "unrolled": ("grmr", {"model.unroll": 2, "model.memory": "flow"}),
    "heard": ("grmr", {"model.memory": "slots", "model.feedback": "gold"}),
    "encoded": ("grmr", {"model.memory": "delta", "model.encoder": ENCODERS / "bert"}),
    "mingru": ("grmr", {"model.cell": "mingru", "model.self_attention": "projected"}),
    "roberta": ("bert", {"model.encoder": ENCODERS / "roberta", "model.history": "[hae, att_pha]"}),
}


@pytest.fixture(scope="module", params=["grmr", "bert", "scan", *VARIANTS])
def run(request, tmp_path_factory, thorough):
    if request.param not in VARIANTS:
        return STORED / f"{request.param}-bundle-{3 if request.param == 'scan' else 1}"
    if not thorough:
        pytest.skip("needs --thorough")
    reader, changes = VARIANTS[request.param]
    return train_tiny(reader, tmp_path_factory.mktemp(reader), changes | {"data.dev": "null"})


@pytest.fixture(scope="module", params=FORMATS)
def export(request, run, tmp_path_factory):
    out = tmp_path_factory.mktemp("export") / request.param
    assert (
        "logits are within" in grmr("export", run, "--out", out, "--format", request.param).stdout
    )
    return out


def test_logits_match_at_other_lengths(run, export, tmp_path):
    trained, runtime = Trained(run), import_module(f"grmr_jax.exporting.{export.name}")
    calls = {file.stem: runtime.load(file) for file in export.glob(f"*{runtime.SUFFIX}")}
    model = trained.model.model_def.bind(jax.device_put(trained.arrays()))
    reader_type = trained.model.reader_type
    for record in own_file():
        features = reader_type.featurise(sources.load(saved_lines(tmp_path / "d", [record])))
        decoding = trained.model.decoding("jsonl", trained.unknown_threshold)
        _, batch, run_graphs = reader_type.graphs(model, features, decoding)
        found, expected = run_graphs(calls), jax.jit(trained.model.logits)(trained.weights, batch)
        for name, own in named_arrays(expected, "").items():
            np.testing.assert_allclose(np.reshape(found[name], own.shape), own, rtol=0, atol=1e-4)
    assert not any(bytes(ROOT) in file.read_bytes() for file in export.glob("*.*"))


def test_the_examples_run_the_graphs_without_this_project(run, export, tmp_path):
    (passage := tmp_path / "passage.txt").write_text(STORY[:25])
    reader = grmr_jax.load(export)
    is_grmr = (name := reader.trained.config.model.reader) == "grmr"
    if is_grmr and reader.trained.config.model.encoder:
        pytest.skip("the example is for GRMR without an encoder")
    script = ROOT / "examples" / ("bert_graph.py" if name == "bert" else f"{name}_graphs.py")
    questions = ["Who?"] if name == "bert" else ["Who built a raft?", "When?"]
    code = (
        "import runpy, sys; sys.modules.update(grmr_jax=None, flax=None); "
        "sys.argv.pop(0); runpy.run_path(sys.argv[0])"
    )
    command = [sys.executable, "-c", code, script, export, passage, *questions]
    output = subprocess.check_output(command, cwd=script.parent, text=True)
    dialog = reader.start(passage.read_text())
    assert output.split() == " ".join(dialog.ask(question).text for question in questions).split()


@pytest.mark.parametrize("export", ["stablehlo"], indirect=True)
def test_stablehlo_is_for_three_platforms(export):
    files = list(export.glob("*.stablehlo"))
    platforms = {jax.export.deserialize(bytearray(file.read_bytes())).platforms for file in files}
    assert platforms == {("cpu", "cuda", "tpu")}


@pytest.mark.parametrize("run", ["bert"], indirect=True)
def test_a_graph_that_is_off_is_not_kept(run, tmp_path, monkeypatch):
    load = stablehlo.load

    def slightly_off(file):
        return lambda given: jax.tree.map(lambda logits: logits + 0.01, load(file)(given))

    monkeypatch.setattr(stablehlo, "load", slightly_off)
    result = grmr("export", run, "--out", tmp_path / "out", "--format", "stablehlo", status=2)
    assert "off by 1.0e-02" in result.stderr and not list(tmp_path.iterdir())


def test_onnx_without_its_extra_gives_the_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax2onnx", None)
    monkeypatch.delitem(sys.modules, "grmr_jax.exporting.onnx", raising=False)
    options = "--out", tmp_path / "out", "--format", "onnx"
    result = grmr("export", STORED / "grmr-bundle-3", *options, status=2)
    assert "pip install '.[onnx]'" in result.stderr

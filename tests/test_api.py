"""The commands' work from Python."""

import json
import subprocess
import sys

import jax.numpy as jnp
import pytest
from commands import ROOT, grmr
from samples import STORED, STORY

import grmr_jax
from grmr_jax.memory import MemoryRule

TINY = {
    "data.train": "demo:train[:2]",
    "data.dev": "demo:dev[:2]",
    "data.test": None,
    "model.hidden": 2,
    "train.max_steps": 1,
    "train.batch_size": 2,
}


def fading(decay):
    class Fading(MemoryRule):
        def __init__(self, width, *, rngs):
            pass

        def start(self, encoded):
            return jnp.zeros_like(encoded.summary)

        def read(self, memory, encoded, question):
            return encoded.states + memory

        def write(self, memory, passage, question):
            return decay * memory + question.summary

        def query(self, memory):
            return memory

    return Fading


def test_the_functions_give_what_the_commands_print(tmp_path):
    def train(rule):
        return grmr_jax.train("demo", TINY | {"model.memory": rule}, workdir=tmp_path / "run")

    run, data, out = train(fading(0.5)), TINY["data.dev"], tmp_path / "answers"
    assert (run.path, run.step) == (tmp_path / "run", 1) and train(fading(0.5)) == run
    assert grmr_jax.evaluate(run.path, data, predictions=out) == run.scores["dev"]
    printed = grmr("score", "--data", data, "--predictions", out, "--json").stdout
    assert grmr_jax.score(data, out) == json.loads(printed)
    printed = grmr("compare", run.path, "--by=kind", "--format=json").stdout
    assert grmr_jax.compare([run.path], by=["kind"]) == json.loads(printed)["lines"]

    bundle = grmr_jax.export(run.path, tmp_path / "bundle")
    with pytest.raises(grmr_jax.UserError, match="If you trust it"):
        grmr_jax.load(bundle)
    moved = type("Fading", (fading(0.5),), {"__module__": "elsewhere"})
    readers = grmr_jax.load(run.path), grmr_jax.load(bundle, {"model.memory": moved})
    assert len({each.start(STORY).ask("Who?") for each in readers}) == 1
    with pytest.raises(grmr_jax.UserError, match=r"code of model\.memory has changed"):
        train(fading(0.6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: grmr_jax.train("demo", {"model.memory": int}), "no subclass"),
        (lambda: grmr_jax.evaluate("any", "demo:dev", history="own"), "gold, predicted"),
        (lambda: grmr_jax.compare("any", by="kinds"), "by is 'kinds'"),
        (lambda: grmr_jax.export("any", "out", format="tflite"), "bundle, stablehlo"),
        (lambda: grmr_jax.score("demo:dev"), "either"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(grmr_jax.UserError, match=message):
        call()


def test_loading_and_asking_leave_the_process_as_it_was():
    code = """
import os, sys, jax
before = dict(jax.config.values), dict(os.environ)
import grmr_jax
for model in sys.argv[1:]:
    grmr_jax.load(model).start("Nora built a raft.").ask("Who?")
after = {key: jax.config.values[key] for key in before[0]}, dict(os.environ)
assert after == before, [set(a.items()) ^ set(b.items()) for a, b in zip(after, before)]
assert jax.device_count() == 1
"""
    models = STORED / "run-3", STORED / "bert-bundle-2"
    # A command in an earlier test has chosen XLA's flags for this process.
    subprocess.run(["env", "-u", "XLA_FLAGS", sys.executable, "-c", code, *models], check=True)


@pytest.mark.thorough
def test_the_notebook_runs(tmp_path):
    notebook = tmp_path / "memory.ipynb"
    notebook.write_bytes((ROOT / "examples/memory.ipynb").read_bytes())
    command = [sys.executable, "-m", "jupyter", "execute", "--inplace", notebook]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "(4, 9, " in json.dumps(
        [each.get("outputs") for each in json.loads(notebook.read_text())["cells"]]
    )

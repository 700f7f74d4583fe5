"""Spoiled files give a result or a UserError, and never anything else. All is seeded."""

import copy
import json
import random
import shutil
from collections import Counter
from functools import partial

import pytest
import yaml
from commands import ROOT
from safetensors import safe_open
from safetensors.numpy import save
from samples import STORED, coqa_file, own_file, quac_file

import grmr_jax
from grmr_jax.data import sources
from grmr_jax.dialogs.saved import checksum
from grmr_jax.errors import UserError
from grmr_jax.metrics.scoring import score
from grmr_jax.runs.config import load_config
from grmr_jax.text import glove

VALUES = [None, True, 0, -1, 3, 10**30, 1.5, float("nan"), "", " ", "x", "\ud800", "\0", [], {}]
VALUES += [[[]], [None], {"": {}}, "CANNOTANSWER", "~nobody", "/", "é" * 300]
SCRAPS = [b"", b"\n", b'"', b"\\", b"\0", b"\xff", b"[", b"}", b" ", b"-", b"9" * 30, b"!!", b"&a "]


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def with_other_values(value, rng):
    value = copy.deepcopy(value)
    parent, key = rng.choice(list(places(value)))
    match rng.randrange(5):
        case 0:
            del parent[key]
        case 1:
            other, its_key = rng.choice(list(places(value)))
            parent[key] = copy.deepcopy(other[its_key])
        case _:
            parent[key] = rng.choice(VALUES)
    return value


def with_other_bytes(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.choice(SCRAPS) + content[at + rng.choice([0, 1, 1, 9, 10**6]) :]


def as_json(value):
    return json.dumps(value).encode()


def as_lines(records):
    return b"\n".join(map(as_json, records))


def as_yaml(value):
    return yaml.safe_dump(value).encode()


def mutants(value, write, count):
    rng = random.Random(0)
    for number in range(count):
        if number % 3:
            yield write(with_other_values(value, rng))
        else:
            yield with_other_bytes(write(value), rng)


def survive(contents, path, use):
    outcomes = Counter()
    for content in contents:
        path.write_bytes(content)
        try:
            use()
            outcomes["result"] += 1
        except UserError:
            outcomes["error"] += 1
        except Exception as error:
            error.add_note(repr(content[:3000]))
            raise
    assert outcomes["result"] and outcomes["error"]


@pytest.mark.parametrize(
    ("make", "write"), [(coqa_file, as_json), (quac_file, as_json), (own_file, as_lines)]
)
def test_data_and_predictions(tmp_path, make, write):
    data, said = tmp_path / "data", tmp_path / "said"

    def read():
        dataset = sources.load(str(data))
        sources.require_answers(dataset, "data")
        assert dataset.from_json(dataset.to_json()) == dataset
        gold = {turn.id: turn.answer for turn in dataset.turns()}
        sources.write_predictions(said, dataset, gold)
        assert score(dataset, sources.read_predictions(said, dataset))["missing"] == 0
        return dataset

    survive(mutants(make(), write, 900), data, read)
    data.write_bytes(write(make()))
    dataset, text = read(), said.read_text()
    value = json.loads(text) if make is coqa_file else list(map(json.loads, text.splitlines()))
    spoiled = mutants(value, as_json if make is coqa_file else as_lines, 300)
    survive(spoiled, said, lambda: score(dataset, sources.read_predictions(said, dataset)))


@pytest.mark.parametrize("preset", ["demo", "roberta_quac_small"])
def test_configs(tmp_path, preset):
    value, path = yaml.safe_load((ROOT / f"configs/{preset}.yaml").read_text()), tmp_path / "c"
    survive(
        mutants(value, as_yaml, 300), path, lambda: load_config(str(path)).with_absolute_paths()
    )


def test_vectors(tmp_path):
    rng, path = random.Random(0), tmp_path / "v"
    spoiled = (with_other_bytes(b"2 2\nthe 0.5 -1e3\n. . 3 4\n", rng) for _ in range(300))
    survive(spoiled, path, lambda: glove.convert(path, tmp_path / "table"))


@pytest.mark.parametrize("reader", ["grmr", "bert"])
def test_bundles(tmp_path, reader, thorough):
    bundle = shutil.copytree(STORED / f"{reader}-bundle-2", tmp_path / "bundle")
    for name, write in ("bundle.json", as_json), ("config.yaml", as_yaml):
        original = (bundle / name).read_bytes()
        spoiled = mutants(yaml.safe_load(original), write, 300 if thorough else 20)
        survive(spoiled, bundle / name, partial(grmr_jax.load, bundle))
        (bundle / name).write_bytes(original)


def test_states(tmp_path):
    """Spoiled bytes, and spoiled fields under a checksum that fits."""
    reader, path = grmr_jax.load(STORED / "bert-bundle-1"), STORED / "bert-dialog-1.state"
    with safe_open(path, "numpy") as file:
        fields = json.loads(file.metadata()["grmr_dialog"])
    del fields["sha256"]

    def write(fields):
        return save({}, {"grmr_dialog": json.dumps(fields | {"sha256": checksum(fields, {})})})

    survive(mutants(fields, write, 600), tmp_path / "s", lambda: reader.resume(tmp_path / "s"))

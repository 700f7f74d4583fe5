"""A run's folder in a bucket, which a file system in memory stands in for."""

import pytest
from etils import epath
from etils.epath import backend
from fsspec.implementations.memory import MemoryFileSystem

from grmr_jax.errors import UserError
from grmr_jax.readers.grmr.config import FeatureSpec
from grmr_jax.runs import lock
from grmr_jax.runs.config import load_config
from grmr_jax.runs.folder import RunFolder
from grmr_jax.runs.manifest import Manifest
from grmr_jax.training.journal import Journal

RUN = "gs://bucket/run"
FEATURES = FeatureSpec(pipeline="", vectors="", word_width=1, pos_tags=(), ner_tags=())
MANIFEST = Manifest(data={}, features=FEATURES, max_answer_tokens=1, dialog_acts=False)


@pytest.fixture(autouse=True)
def bucket(monkeypatch):
    class Bucket(MemoryFileSystem):
        store, pseudo_dirs = {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(str(path).removeprefix("gs://"))

    monkeypatch.setattr(backend.fsspec_backend, "fs", lambda path: Bucket())
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.2)
    return Bucket.store


def test_a_run_is_recorded_and_read_back(bucket):
    config = load_config("demo")
    with RunFolder(RUN).claim(config, MANIFEST, {"tokenizer.json": "{}"}):
        RunFolder(RUN).finish({"step": 1, "scores": {}})
    assert RunFolder(RUN).read() == (config, MANIFEST) and RunFolder(RUN).result() == {
        "step": 1,
        "scores": {},
    }
    assert len(bucket) == 6 and all(name.startswith("/bucket/run/") for name in bucket)


def test_metrics_are_written_and_taken_up_again(bucket):
    for step in 1, 2:
        Journal(epath.Path(RUN), step - 1).record(step, "train", {"loss": 0.5}, flush=True)
    assert epath.Path(RUN, "metrics.jsonl").read_text().count("0.5") == 2
    assert sum("/tensorboard/events." in name for name in bucket) == 2


def test_a_live_holder_keeps_others_out_and_a_dead_one_does_not():
    folder = epath.Path(RUN)
    folder.mkdir(parents=True)
    (folder / lock.LOCK).write_text("left by a run that was killed")
    with (
        lock.locked(folder),
        pytest.raises(UserError, match="Another process"),
        lock.locked(folder),
    ):
        pass
    assert (folder / lock.LOCK).read_text() == ""

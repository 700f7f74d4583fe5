import os

import jax
import numpy as np
import pytest
import spacy
from samples import STORY, coqa_file, quac_file, saved

from grmr_jax import cache
from grmr_jax.data import sources
from grmr_jax.errors import UserError
from grmr_jax.readers.grmr import features
from grmr_jax.text.config import FeatureConfig

CONFIG = FeatureConfig(spacy="blank:en", vectors="random:4")


def prepared(tmp_path, file, config=CONFIG):
    return features.prepare(sources.load(saved(tmp_path / "data.json", file)), config)


def test_features_of_a_conversation(tmp_path):
    [example] = features.open_features(prepared(tmp_path, quac_file()))[-1]
    assert [STORY[start:end] for start, end in example.offsets[2:4]] == ["a", "raft"]
    # "a raft" and "She didn't sail it" after the three kinds, of which unknown is the last.
    assert example.targets.tolist() == [[5, 6, 2, 1], [10, 14, 1, 1], [2, 2, 2, 1]]
    passage, questions, asked = example.inputs(example.shape._replace(turns=4))
    assert asked.tolist() == [True, True, True, False]
    assert questions.mask.sum(axis=1).tolist() == [5, 5, 3, 0]
    np.testing.assert_array_equal(questions.words[0, 2], passage.words[0])  # Nora
    assert questions.matches[:, 0, 0].tolist() == [True, False, False, False]


def test_the_inputs_hold_nothing_of_the_answers(tmp_path):
    unanswered = coqa_file()
    for story in unanswered["data"]:
        del story["answers"], story["additional_answers"]
    one, other = (
        features.open_features(prepared(tmp_path, file))[-1][0]
        for file in (coqa_file(), unanswered)
    )
    jax.tree.map(np.testing.assert_array_equal, one.inputs(one.shape), other.inputs(one.shape))


def test_the_cache_is_used_until_what_made_it_changes(tmp_path, monkeypatch):
    (glove := tmp_path / "glove.txt").write_text("raft 1 2\n")
    config = FeatureConfig(spacy="blank:en", vectors=str(glove))
    first = prepared(tmp_path, coqa_file(), config)
    with monkeypatch.context() as patch:
        patch.delattr(features, "Featuriser")
        assert prepared(tmp_path, coqa_file(), config) == first

    edited = coqa_file()
    edited["data"][0]["questions"][0]["input_text"] = "What?"
    assert prepared(tmp_path, edited, config) != first
    assert prepared(tmp_path, coqa_file(), config.model_copy(update={"spacy": "blank:de"})) != first

    before = glove.stat()
    glove.write_text("raft 3 4\n")
    os.utime(glove, ns=(before.st_atime_ns, before.st_mtime_ns))  # The same size and date.
    example = features.open_features(prepared(tmp_path, coqa_file(), config))[-1][0]
    assert example.inputs(example.shape).passage.words[3].tolist() == [3, 4]


def test_a_damaged_cache_is_refused_by_path_and_rebuilt_from_its_data(tmp_path, empty_cache):
    folder = prepared(tmp_path, coqa_file())
    (folder / "words.npy").write_bytes(b"cut")
    with pytest.raises(UserError, match="no whole features"):
        features.open_features(folder)
    assert len(features.open_features(prepared(tmp_path, coqa_file()))[-1]) == 2


def test_workers_make_the_same_features_as_one_process(tmp_path, monkeypatch):
    pipeline = spacy.blank("en")
    for name in "tagger", "ner":
        pipeline.add_pipe(name).add_label("X")
    pipeline.add_pipe("lemmatizer", config={"mode": "lookup"})
    pipeline.initialize()
    pipeline.to_disk(tmp_path / "pipeline")
    config = FeatureConfig(spacy=str(tmp_path / "pipeline"), vectors="random:4")
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)

    def files(chunk):
        monkeypatch.setattr(features, "CHUNK", chunk)
        monkeypatch.setenv("GRMR_CACHE", str(tmp_path / str(chunk)))
        return cache.checksums(features.prepare(sources.load("demo:dev[:12]"), config))

    assert files(2) == files(64)

import pytest
from commands import configured

from grmr_jax.errors import UserError
from grmr_jax.runs.config import presets


@pytest.mark.parametrize("name", presets())
def test_a_preset_opens_with_its_command_and_survives_saving(name, tmp_path):
    assert presets()[name].read_text().startswith(f"# grmr train {name}")
    config = configured(name)
    (tmp_path / "saved.yaml").write_text(config.to_yaml())
    assert configured(str(tmp_path / "saved.yaml")) == config


@pytest.mark.parametrize("name", ["grmr_coqa", "grmr_quac"])
def test_the_papers_recipe(name):
    model, train = configured(name).model, configured(name).train
    assert (model.hidden, model.pos_width, model.ner_width, model.dropout) == (128, 12, 8, 0.4)
    assert (train.optimizer, train.learning_rate, train.halve_after[0]) == ("adamax", 0.004, 10)


def test_each_reader_has_its_own_keys_and_defaults(tmp_path):
    (tmp_path / "mine.yaml").write_text("model:\n  history: [impfeat, poshae]")
    with pytest.raises(UserError, match=r"setting of model\.reader=bert"):
        configured(str(tmp_path / "mine.yaml"))
    config = configured(str(tmp_path / "mine.yaml"), ["model.reader=bert"])
    assert config.model.history == ("impfeat", "poshae")
    assert (config.train.optimizer, config.train.max_steps) == ("adamw", 58_000)
    with pytest.raises(UserError, match=r"model\.history is 'ha': .*'hae'"):
        configured("impfeat_quac", ["model.history=ha"])


def test_off_is_a_word_and_an_exponent_a_number():
    assert configured("impfeat_quac", ["model.selection=off"]).model.selection == "off"
    config = configured("demo", ["model.memory_settings.rate=1e-3", "train.shard_state=yes"])
    assert config.model.memory_settings == {"rate": 0.001} and config.train.shard_state is True


def test_overrides():
    changes = ["train.learning_rate=1e-3", "data.train=[a.json, coqa:dev]", "data.dev=null"]
    config = configured("demo", [*changes, "data.test=coqa:dev[:5]", "model.memory=none"])
    assert (config.train.learning_rate, config.model.memory) == (0.001, "none")
    assert dict(config.data) == {
        "train": ("a.json", "coqa:dev"),
        "dev": (),
        "test": ("coqa:dev[:5]",),
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", r"Did you mean train\.epochs\?"),
        ("dropout=0.1", r"Did you mean model\.dropout\?"),
        ("train.batch_size=0", r"train\.batch_size is 0: .*greater than 0"),
        ("train.epochs=null", "epochs or max_steps"),
        ("train.epochs", "KEY=VALUE"),
        ("data.train=[a", "not valid YAML"),
    ],
)
def test_a_faulty_override(override, message):
    with pytest.raises(UserError, match=message):
        configured("demo", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [("trian:\n  seed: 1", r"Did you mean train\.seed"), ("- a", "sections"), ("a: [", "YAML")],
)
def test_a_faulty_file(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(UserError, match=f"mine.yaml.*{message}"):
        configured(str(tmp_path / "mine.yaml"))

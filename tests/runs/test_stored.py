"""One example of each stored format, which every later release must open.

Never write these again. A new format gets a new example beside them. The bundles are those of
`commands.train_tiny`, and each state is a dialog about STORY after "What did Nora build?".
`run-3-own` was trained with 64-bit types turned on, on files that are now read differently.
"""

import shutil

import pytest
from commands import grmr
from samples import STORED, STORY

import grmr_jax


def gist(answer):
    return answer.text, pytest.approx(answer.score, abs=1e-5)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_run_answers_resumes_and_exports(version, tmp_path):
    run = shutil.copytree(STORED / f"run-{version}", tmp_path / "run")
    expected = ("unknown", 0.057226) if version < 4 else ("yes", 0.069254)
    assert gist(grmr_jax.load(run).start(STORY).ask("When?")) == expected
    assert " 16.7" in grmr("compare", run).stdout
    (run / "result.json").unlink()
    assert " 16.7 " in grmr("train", run / "config.yaml", "--workdir", run).stdout
    grmr("export", run, "--out", tmp_path / "bundle")
    assert "| training | `demo:train[:4]`" in (tmp_path / "bundle/README.md").read_text()


@pytest.mark.parametrize(
    ("reader", "expected"), [("grmr", ("yes", 0.060128)), ("bert", ("e w", 0.050340))]
)
@pytest.mark.parametrize("version", [1, 2])
def test_a_bundle_resumes_its_dialog(reader, expected, version):
    loaded = grmr_jax.load(STORED / f"{reader}-bundle-{version}")
    if version == 1:
        dialog = loaded.resume(STORED / f"{reader}-dialog-1.state")
    else:  # The same training, but for rounding, so the state is not its own.
        (dialog := loaded.start(STORY)).ask("What did Nora build?")
    assert dialog.passage == STORY and gist(dialog.ask("When?")) == expected


@pytest.mark.parametrize(
    ("reader", "expected"), [("grmr", ("yes", 0.076872)), ("bert", ("th", 0.050553))]
)
def test_a_bundle_that_names_its_reader_answers(reader, expected):
    dialog = grmr_jax.load(STORED / f"{reader}-bundle-3").start(STORY)
    dialog.ask("What did Nora build?")
    assert gist(dialog.ask("When?")) == expected


def test_a_run_keeps_its_data_as_it_was_read(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / "run-3-own", tmp_path / "own"))
    dialog = grmr_jax.load("run").start("Ada lives in Oslo.")
    assert gist(dialog.ask("Where does Ada live?")) == ("yes", 0.065748)
    assert " 0.0" in grmr("compare", "run").stdout
    (tmp_path / "own/run/result.json").unlink()
    resumed = grmr("train", "run/config.yaml", "--workdir", "run").stdout
    assert "HEQ-Q" in resumed  # Its SQuAD file was taken for QuAC.


def test_a_scan_reader_resumes_its_dialog_about_documents():
    dialog = grmr_jax.load(STORED / "scan-bundle-3").resume(STORED / "scan-dialog-2.state")
    assert dialog.documents == {"note": "It rained in April.", "story": STORY}
    assert gist(dialog.ask("When?")) == ("“R", 0.051575)

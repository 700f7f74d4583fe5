"""The TFDS builders, against a server on loopback."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from samples import ENCODERS, coqa_file, quac_file, saved

from grmr_jax.data import official, sources
from grmr_jax.errors import UserError
from grmr_jax.text import encoders


@pytest.fixture
def publish(tmp_path, monkeypatch, empty_cache):
    """Serves files in place of a data set's official ones, with their checksums."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def publish(name, **splits):
            files = {}
            for split, value in splits.items():
                saved(path := tmp_path / f"{split}.json", value)
                url, content = (
                    f"http://127.0.0.1:{server.server_port}/{path.name}",
                    path.read_bytes(),
                )
                files[split] = official.Download(
                    url, len(content), hashlib.sha256(content).hexdigest()
                )
            monkeypatch.setattr(official.BUILDERS[name], "FILES", files)

        yield publish
        server.shutdown()


def many_stories():
    story = coqa_file()["data"][0]
    return {"data": [{**story, "id": f"story {number}"} for number in range(25)]}


@pytest.mark.parametrize(
    ("name", "train", "dev"), [("coqa", many_stories, coqa_file), ("quac", quac_file, quac_file)]
)
def test_a_split_equals_its_file(publish, tmp_path, capsys, name, train, dev):
    publish(name, train=train(), dev=dev())
    for split in "train", "dev":
        assert sources.load(f"{name}:{split}") == sources.load(str(tmp_path / f"{split}.json"))
        (tmp_path / f"{split}.json").rename(tmp_path / f"{split}.gone")
    assert len(sources.load(f"{name}:train[:1]").conversations) == 1  # Now from the cache.
    assert capsys.readouterr().out == ""
    assert "tensorflow" not in sys.modules


@pytest.mark.parametrize("spoil", [lambda path: path.write_text("{}"), lambda path: path.unlink()])
def test_a_wrong_or_missing_download_is_refused_and_not_remembered(publish, tmp_path, spoil):
    publish("coqa", train=coqa_file(), dev=coqa_file())
    spoil(tmp_path / "dev.json")
    with pytest.raises(UserError, match=r"dev\.json yourself"):
        sources.load("coqa:dev")
    assert sources.load(saved(tmp_path / "dev.json", coqa_file())) == sources.load("coqa:dev")


def test_a_download_that_is_cut_short_is_not_kept(publish, empty_cache, monkeypatch):
    publish("coqa", train=coqa_file(), dev=coqa_file())
    monkeypatch.setattr(
        SimpleHTTPRequestHandler, "copyfile", lambda _, f, out: out.write(f.read(9))
    )
    with pytest.raises(UserError, match=r"dev\.json yourself"):
        sources.load("coqa:dev")
    assert [each.suffix for each in (empty_cache / "official").iterdir()] in ([], [".lock"])


def test_a_damaged_data_set_is_built_again(publish, empty_cache):
    publish("coqa", train=coqa_file(), dev=coqa_file())
    whole = sources.load("coqa:dev")
    [file] = empty_cache.rglob("*dev.parquet*")
    file.write_bytes(bytes(file.stat().st_size))
    assert sources.load("coqa:dev") == whole


def test_an_odd_record_does_not_block_its_split(publish, caplog):
    file = many_stories()
    file["data"] = json.loads(json.dumps(file["data"]))
    file["data"][0]["answers"][0]["span_text"] = "something else"
    file["data"][1]["additional_answers"]["0"].pop()
    del file["data"][2]["story"]
    publish("coqa", train=file, dev=coqa_file())
    for _ in "built", "cached":
        caplog.clear()
        first, second, *others = sources.load("coqa:train").conversations
        assert "3 faults" in caplog.text and len(others) == 22
        assert (first.turns[0].answer.start, second.turns[0].references) == (11, ("a raft",))


@pytest.mark.parametrize("is_shared", [False, True])
def test_an_encoder_with_the_wrong_checksum_is_not_kept(tmp_path, monkeypatch, is_shared):
    snapshot = shutil.copytree(ENCODERS / "bert", tmp_path / "snapshot")
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: snapshot)
    weights = snapshot / "model.safetensors"
    (blob := tmp_path / "blobs" / hashlib.sha256(weights.read_bytes()).hexdigest()).parent.mkdir()
    weights.symlink_to(weights.rename(blob))
    if is_shared:  # The client's default: the blob is a link too, into a store with other names.
        blob.symlink_to(blob.rename(tmp_path / ("0" * 64)))
    assert encoders.fetch("some/bert").weights == [weights]
    blob.write_bytes(blob.read_bytes()[:-1] + b"x")
    with pytest.raises(UserError, match="wrong checksum"):
        encoders.fetch("some/bert")
    assert not any(each.exists() for each in (blob, tmp_path / ("0" * 64)))


def test_a_split_loads_without_what_only_linux_has(publish):
    publish("coqa", train=coqa_file(), dev=coqa_file())
    files = {split: tuple(file) for split, file in official.BUILDERS["coqa"].FILES.items()}
    code = f"""
import sys
sys.modules.update(array_record=None, resource=None)
from grmr_jax.data import official, sources
official.GrmrCoqa.FILES = {{key: official.Download(*file) for key, file in {files}.items()}}
print(len(sources.load("coqa:dev").conversations))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2\n"


def test_an_unknown_split():
    with pytest.raises(UserError, match="Choose from train, dev"):
        sources.load("quac:test")

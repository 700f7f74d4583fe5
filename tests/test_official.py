"""The TFDS builders, against a server on loopback."""

import hashlib
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from samples import coqa_file, quac_file, saved

from grmr_jax.data import official, sources
from grmr_jax.errors import UserError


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


def test_an_unknown_split():
    with pytest.raises(UserError, match="Choose from train, dev"):
        sources.load("quac:test")

"""The HTTP API, on loopback."""

import gc
import http.client
import json
import logging
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from urllib.parse import urlsplit

from commands import grmr
from samples import STORED, STORY

from grmr_jax import limits

QUESTIONS = "What did Nora build?", "When?", "Where?"


def call(address, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, content, {"content-type": "application/json", **headers})
    with connection.getresponse() as reply:
        text = reply.read()
    connection.close()
    return reply.status, json.loads(text) if text[:1] == b"{" else text


def opened(address, **headers):
    status, reply = call(address, "POST", "/dialogs", {"passage": STORY}, **headers)
    assert status == 200, reply
    return f"/dialogs/{reply['id']}"


def ask(address, dialog, question="Who?"):
    return call(address, "POST", f"{dialog}/questions", {"question": question})


def test_sixteen_clients_get_the_answers_that_one_gets_and_nothing_is_logged(serve, reader, caplog):
    caplog.set_level(logging.INFO)
    address, own = serve(), reader.start(STORY)
    expected = [(200, json.loads(json.dumps(asdict(own.ask(each))))) for each in QUESTIONS]

    def client(_):
        dialog = opened(address)
        return [ask(address, dialog, each) for each in QUESTIONS]

    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(client, range(16))) == [expected] * 16
    assert "Nora" not in caplog.text and "/dialogs" not in caplog.text
    assert "/dialogs/{id}/questions" in call(address, "GET", "/openapi.json")[1]["paths"]
    assert call(address, "GET", "/docs")[0] == 404


def test_undo_correct_record_and_close(serve):
    dialog = opened(address := serve())
    last = f"{dialog}/questions/last"
    assert call(address, "DELETE", last)[0] == 422
    first = ask(address, dialog)
    assert call(address, "DELETE", last)[0] == 204 and ask(address, dialog) == first
    assert call(address, "PUT", last, {"text": "Nora"})[1]["end"] == 4
    turn = {"question": "Who?", "answer": "Nora", "start": 0, "end": 4}
    assert call(address, "GET", dialog)[1] == {"passage": STORY, "turns": [turn]}
    assert call(address, "DELETE", dialog)[0] == 204 and ask(address, dialog)[0] == 404


def test_faulty_bodies_get_a_message(serve):
    address = serve()
    for body, message in [
        ({}, "either passage or documents"),
        ({"passage": " "}, "is blank"),
        ({"passage": 7}, "body.passage"),
        ({"passage": "\ud83c"}, "surrogate"),
        ({"documents": {"\ud83c": "a"}}, "surrogate"),
        ({"documents": {}}, "no documents"),
        ("{", "JSON"),
        ("[" * 100_000, "body"),
    ]:
        status, reply = call(address, "POST", "/dialogs", body)
        assert status in (400, 422) and message in reply["detail"], body


def test_other_sites_and_names_are_refused(serve):
    address = serve()
    for headers in (
        {"host": "other.example"},
        {"origin": "http://other.example"},
        {"origin": "null"},
    ):
        assert call(address, "POST", "/dialogs", {"passage": STORY}, **headers)[0] == 403
    opened(address, origin=address.rstrip("/"))


def test_a_name_for_other_machines_brings_a_token(serve):
    address, _, token = serve(names=["Box.example"]).partition("#token=")
    for headers in {}, {"authorization": f"Bearer {token[:-1]}"}, {"authorization": "Bearer é"}:
        assert call(address, "POST", "/dialogs", {"passage": STORY}, **headers)[0] == 401
    assert len(token) >= 32 and call(address, "GET", "/")[0] == 200
    opened(address, authorization=f"Bearer {token}", host="box.example:80")


def test_limits(serve, reader, monkeypatch):
    def lower(name, most):
        monkeypatch.setattr(limits, name, getattr(limits, name)._replace(most=most))

    address, started, start = serve(), weakref.WeakSet(), reader.start
    monkeypatch.setattr(reader, "start", lambda text: started.add(made := start(text)) or made)
    lower("BODY", 1000), lower("DIALOGS", 2), lower("SERVED_TURNS", 1), lower("HELD", 500)
    for body in {"passage": "a" * 1000}, iter([b" " * 600] * 2):
        assert call(address, "POST", "/dialogs", body)[0] == 413
    assert (
        "500 characters" in call(address, "POST", "/dialogs", {"passage": "a" * 600})[1]["detail"]
    )
    first, _ = opened(address), opened(address)
    assert call(address, "POST", "/dialogs", {"passage": STORY})[0] == 429
    assert [ask(address, first)[0] for _ in range(2)] == [200, 409]
    lower("IDLE", 0)
    assert ask(address, first)[0] == 404
    gc.collect()
    assert not started


def test_a_slow_request_blocks_no_other(serve, reader, monkeypatch):
    address, read, inside, done = (
        serve(),
        reader.responder.read,
        threading.Event(),
        threading.Event(),
    )

    def slowly(state, question):
        if question == "Slow?":
            inside.set()
            done.wait(60)
        return read(state, question)

    monkeypatch.setattr(reader.responder, "read", slowly)
    with ThreadPoolExecutor(1) as client:
        slow = client.submit(ask, address, dialog := opened(address), "Slow?")
        inside.wait(60)
        statuses = ask(address, opened(address))[0], ask(address, dialog)[0]
        done.set()
    assert statuses == (200, 409) and slow.result()[0] == 200


def test_the_command_names_a_port_in_use_and_a_weak_token(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = "serve", STORED / "scan-bundle-3", "--port", taken.getsockname()[1]
        assert "Choose another --host or --port" in grmr(*arguments, status=2).stderr
        monkeypatch.setenv("GRMR_TOKEN", "short")
        assert "16 or more" in grmr(*arguments, status=2).stderr

import threading

import pytest
import uvicorn
from samples import STORED

import grmr_jax
from grmr_jax.server.listener import Listener


@pytest.fixture(scope="session")
def reader():
    return grmr_jax.load(STORED / "scan-bundle-3")


@pytest.fixture
def serve(reader, monkeypatch):
    """Starts a server on loopback, and gives the address that it prints."""
    servers, threads, started, server_type = [], [], threading.Event(), uvicorn.Server

    def recorded(config):
        servers.append(server_type(config))
        started.set()
        return servers[-1]

    def start(names=(), token=None):
        listener, said = Listener("127.0.0.1", 0, names, token), []
        threads.append(threading.Thread(target=listener.serve, args=(reader, said.append)))
        threads[-1].start()
        assert started.wait(30)
        return said[0].split()[2]

    monkeypatch.setattr(uvicorn, "Server", recorded)
    yield start
    for server, thread in zip(servers, threads, strict=True):
        server.should_exit = True
        thread.join()

"""`grmr serve` under load: many clients at once, and its memory over many dialogs.

    python benchmarks/serving.py [--dialogs 2000] [MODEL] [--set KEY=VALUE]

All but its own options go to `grmr serve`, which it starts on loopback.
"""

import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

PASSAGE = (Path(__file__).parents[1] / "examples/harbour.md").read_text(encoding="utf-8")
QUESTIONS = "Who started the ferry?", "For how long did she steer it?", "Who does that now?"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--dialogs", type=int, default=2000)
    args, others = parser.parse_known_args()
    command = [sys.executable, "-m", "grmr_jax", "serve", "--port=0", *others]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            measure(server.stdout.readline().split()[2], server.pid, args.clients, args.dialogs)
        finally:
            server.terminate()


def measure(address: str, pid: int, clients: int, dialogs: int) -> None:
    opener = build_opener(ProxyHandler({}))

    def call(method: str, path: str, **body: str) -> dict:
        headers = {"content-type": "application/json"}
        request = Request(address + path, json.dumps(body).encode(), headers, method=method)
        with opener.open(request) as reply:
            return json.loads(reply.read() or "{}")

    def converse(passage: str, questions: tuple[str, ...] = QUESTIONS) -> list[dict]:
        dialog = "dialogs/" + call("POST", "dialogs", passage=passage)["id"]
        answers = [call("POST", f"{dialog}/questions", question=each) for each in questions]
        call("DELETE", dialog)
        return answers

    alone, began = converse(PASSAGE), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        same = list(pool.map(converse, [PASSAGE] * clients)).count(alone)
    rate = clients * len(QUESTIONS) / (time.perf_counter() - began)
    print(f"{same} of {clients} clients got the answers that one gets, at {rate:.1f} a second.")

    for number in range(1, dialogs + 1):
        converse(f"Leaflet {number}. {PASSAGE}", QUESTIONS[:1])
        if number % max(dialogs // 5, 1) == 0:
            resident = psutil.Process(pid).memory_info().rss / 2**20
            print(f"After {number} dialogs: {resident:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()

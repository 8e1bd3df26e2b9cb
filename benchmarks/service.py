"""`oodit serve` on loopback, beside a plain FastAPI wrapper around `inspect`."""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fastapi import FastAPI, Response

import oodit
from benchmarks.markdown import print_table

CLIENTS, ROUNDS, SOAK = 32, 5, 100_000
BAD_BODIES = [
    b"{",
    b"[]",
    b'{"inputs": [{"other": 1}]}',
    b'{"inputs": [[1, "x"]]}',
    b'{"inputs": [{}]}',
]
Answer = tuple[int, bytes]


def plain_wrapper() -> FastAPI:
    """What a user would write."""
    app, detector = FastAPI(), oodit.load(os.environ["MODEL"], warm=True)

    @app.post("/score")
    def score(body: dict[str, Any]) -> Response:
        rows = detector.inspect(body["inputs"]).to_json(orient="records")
        return Response(f'{{"results": {rows}}}', media_type="application/json")

    return app


@contextmanager
def serving(model: Path, plain: bool) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    wrapper = ["uvicorn", "benchmarks.service:plain_wrapper", "--factory", "--no-access-log"]
    command = [*(wrapper if plain else ["oodit", "serve", str(model)]), "--port", str(port)]
    environment = os.environ | {"MODEL": str(model)}
    server = subprocess.Popen(
        [sys.executable, "-m", *command], env=environment, stderr=subprocess.DEVNULL
    )
    try:
        while True:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            assert server.poll() is None, command
            time.sleep(0.2)
        yield port
    finally:
        server.terminate()
        server.wait()


def send(port: int, bodies: list[bytes], clients: int) -> tuple[list[Answer], list[float], float]:
    """The answers, each one's seconds, and the seconds for all. The client is a bare one, since it
    shares the cores with the server."""
    answers: list[Answer] = [(0, b"")] * len(bodies)
    seconds, waiting = [], iter(enumerate(bodies))

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = b"POST /score HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        for place, body in waiting:
            start = time.perf_counter()
            writer.write(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            length = int(reply.partition(b"content-length: ")[2].split()[0])
            answers[place] = int(reply.split()[1]), await reader.readexactly(length)
            seconds.append(time.perf_counter() - start)
        writer.close()

    async def run() -> None:
        await asyncio.gather(*(client() for _ in range(clients)))

    start = time.perf_counter()
    asyncio.run(run())
    return answers, seconds, time.perf_counter() - start


def bodies_of(inputs: list[Any]) -> list[bytes]:
    return [json.dumps({"inputs": [given]}).encode() for given in inputs]


def speed(name: str, model: Path, inputs: list[Any]) -> list[str]:
    """The three take turns, and give their medians."""
    detector, bodies = oodit.load(model, warm=True), bodies_of(inputs)
    alone: dict[str, list[float]] = {"python": [], "oodit": [], "plain": []}
    rates: dict[str, list[float]] = {"oodit": [], "plain": []}
    with serving(model, False) as ours, serving(model, True) as theirs:
        for _ in range(ROUNDS):
            for given in inputs[:200]:
                start = time.perf_counter()
                detector.inspect([given])
                alone["python"].append(time.perf_counter() - start)
            for side, port in (("oodit", ours), ("plain", theirs)):
                alone[side] += send(port, bodies[:200], 1)[1]
                answers, _, seconds = send(port, bodies, CLIENTS)
                assert {status for status, _ in answers} == {200}
                rates[side].append(len(bodies) / seconds)
    fast, slow = (np.median(each) for each in rates.values())
    medians = (f"{1000 * np.median(each):.1f} ms" for each in alone.values())
    return [name, *medians, f"{fast:,.0f}", f"{slow:,.0f}", f"{fast / slow:.1f}x"]


def resident_megabytes(port: int) -> str:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        found = reply.read().partition(b"\nprocess_resident_memory_bytes ")[2]
    return f"{float(found.split()[0]) / 1e6:.0f}"


def soak(model: Path, inputs: list[Any]) -> None:
    expected, good = oodit.load(model).outlier_score(inputs), bodies_of(inputs)
    statuses, wrong, memory = Counter[int](), 0, []
    rows = np.random.default_rng(0).integers(len(good), size=(10, SOAK // 10))
    with serving(model, False) as port:
        for tenth in rows:
            bodies = [good[row] for row in tenth]
            bodies[::10] = [BAD_BODIES[row % len(BAD_BODIES)] for row in tenth[::10]]
            for row, body, (status, reply) in zip(
                tenth, bodies, send(port, bodies, CLIENTS)[0], strict=True
            ):
                statuses[status] += 1
                if body in BAD_BODIES or status != 200:
                    wrong += (status == 200) == (body in BAD_BODIES)
                else:
                    (result,) = json.loads(reply)["results"]
                    wrong += not np.isclose(result["score"], expected[row], rtol=1e-4)
            memory.append(resident_megabytes(port))
    print(f"\n{SOAK:,} requests: statuses {dict(statuses)}, and {wrong} wrong replies.")
    print(f"Megabytes after each tenth: {', '.join(memory)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="*", choices=["speed", "soak"], default=["speed", "soak"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    beans, intents = (arguments.data / "tasks" / name for name in ("dry-bean", "clinc150"))
    rows = pd.read_csv(beans / "known.csv").drop(columns="label")[:1000].to_dict("records")
    with tempfile.TemporaryDirectory() as folder:
        table, text = Path(folder, "table.oodit"), Path(folder, "text.oodit")
        oodit.Detector(label="label").fit(beans / "train.csv").save(table)
        if "speed" in arguments.only:
            train, known = (
                pd.read_csv(intents / f"{part}.csv")[::5] for part in ("train", "known")
            )
            oodit.Detector(label="label", text="text").fit(train).save(text)
            cases = (
                ("a row of dry-bean", table, rows),
                ("a text of clinc150", text, list(known.text)),
            )
            header = [
                "one input",
                "in Python",
                "served",
                "wrapper",
                "served, a second",
                "wrapper, a second",
                "ratio",
            ]
            print_table(header, (speed(*case) for case in cases))
        if "soak" in arguments.only:
            soak(table, rows)


if __name__ == "__main__":
    main()

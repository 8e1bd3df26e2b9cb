"""Streams whose truth is known, and a webhook that remembers what it was sent."""

import contextlib
import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

import oodit


def readings(rows, seed=0):
    """`b` follows `a`."""
    random = np.random.default_rng(seed)
    a, noise, c = random.normal(size=(3, rows))
    columns = {"a": a, "b": a + 0.3 * noise, "c": 50 + 5 * c}
    return pd.DataFrame(columns | {"site": random.choice(["north", "Süd"], rows)}).round(4)


def with_fault(frame, start, stop, by=80):
    changed = frame.copy()
    changed.loc[start : stop - 1, "c"] += by
    return changed


def eventful():
    """A fault that ends, one that lasts, and then one more on top of that."""
    frame = with_fault(with_fault(readings(2500, 1), 300, 340), 700, 2500, by=60)
    return with_fault(frame, 2200, 2230, by=300)


@functools.cache
def reading_detector():
    return oodit.Detector().fit(readings(3000))


def told(events):
    return [(each["event"], each["episode"]) for each in events]


@contextlib.contextmanager
def webhook():
    """A server with its `url` and the bodies that it `got`. It answers its `statuses` first,
    and always 400 to a body that it `refuses`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.statuses.pop(0) if server.statuses else 200
            status = 400 if server.refuses(body) else status
            if status == 200:
                server.got.append(body)
                server.keys.append(self.headers["Idempotency-Key"])
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.got, server.keys, server.statuses = [], [], []
        server.refuses = lambda body: False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()

"""A real PostgreSQL and a real S3 server, each on free ports of loopback, in a temporary folder.

The benchmarks use them too.
"""

import contextlib
import glob
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

PASSWORD = "hunter2-Secret"
BUCKET = "bucket"


def postgres_programs():
    """Their folder, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).resolve().parent if found else None


def weed_program():
    return os.environ.get("WEED") or shutil.which("weed")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def running(command, folder, is_ready, stop="kill", **options):
    log = Path(folder, "log")
    with (
        log.open("w") as file,
        subprocess.Popen(command, stdout=file, stderr=file, cwd=folder, **options) as process,
    ):
        try:
            deadline = time.monotonic() + 180
            while not is_ready():
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            process.kill() if stop == "kill" else process.send_signal(stop)


@contextlib.contextmanager
def postgres():
    """Gives the URL of a database whose user needs a password."""
    programs, (port,) = postgres_programs(), free_ports(1)
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, **user)
        setup = "-D data -U ann --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [programs / "initdb", *setup.split()],
            cwd=folder,
            check=True,
            capture_output=True,
            **user,
        )
        settings = "fsync=off autovacuum=off timezone=Europe/Paris max_prepared_transactions=2"
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-k",
            "",
        ]
        command += [f"--{each}" for each in settings.split()]
        asking = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with running(command, folder, lambda: not subprocess.call(asking), stop=3, **user):
            yield f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"


def s3_environment(port):
    """With all of these, a client asks no other host for anything."""
    return {
        "AWS_ACCESS_KEY_ID": "ann",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def s3_client(port):
    from pyarrow import fs

    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # the SDK reads it once, as it starts
    return fs.S3FileSystem(
        access_key="ann",
        secret_key=PASSWORD,
        region="us-east-1",
        endpoint_override=f"http://127.0.0.1:{port}",
        allow_bucket_creation=True,
    )


@contextlib.contextmanager
def seaweed():
    """Gives the port of an S3 server that has `BUCKET`."""
    names = [
        f"{part}.port{rpc}" for part in ("s3", "master", "volume", "filer") for rpc in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    port = ports["s3.port"]

    def is_ready():
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", port)).close()
            client = s3_client(port)
            client.create_dir(BUCKET)
            with client.open_output_stream(f"{BUCKET}/ready") as stream:
                stream.write(b"ready")
            return True
        return False

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        keys = [{"accessKey": "ann", "secretKey": PASSWORD}]
        identity = {
            "name": "ann",
            "credentials": keys,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        settings = (
            f"-dir={folder} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
            "-master.peers=none -master.volumeSizeLimitMB=1024 "
            "-volume.max=30 -volume.minFreeSpace=0 "
            f"-s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket={folder}/s3.sock "
            f"-filer.localSocket={folder}/filer.sock"
        )
        command = [weed_program(), "server", *settings.split()]
        command += [f"-{name}={number}" for name, number in ports.items()]
        with running(command, folder, is_ready, env=os.environ | s3_environment(port)):
            yield port


class Relay:
    """Stands before a port. It counts the bytes that come back, and can drop connections."""

    def __init__(self, port):
        self.received, self.target = 0, port
        #: Given the bytes that a connection has carried up and down, whether to drop it now.
        self.drops = lambda up, down: False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = (
                    self.listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self.target)),
                )
                carried = [0, 0]
                for way, end in enumerate(ends):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self.carry, args=(ends, way, carried), daemon=True
                    ).start()

    def carry(self, ends, way, carried):
        with contextlib.suppress(OSError):
            while data := ends[way].recv(2**16):
                carried[way] += len(data)
                self.received += len(data) * way
                if self.drops(*carried):
                    break
                ends[1 - way].sendall(data)
        with contextlib.suppress(OSError):
            ends[1 - way].shutdown(socket.SHUT_RDWR)
        ends[way].close()

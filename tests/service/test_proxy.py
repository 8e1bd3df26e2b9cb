"""The service behind nginx on the same host."""

import contextlib
import os
import shutil
import socket
import subprocess

import httpx
import pytest
from playwright.sync_api import expect
from samples import blobs
from servers import eventually, serving

pytestmark = pytest.mark.slow
ROW = blobs(1, seed=1)[0][0].tolist()
#: nginx's own default, Debian's proxy_params, and a browser on plain HTTP under a real name.
PREFIXES = {
    "bare": "",
    "debian": "proxy_set_header Host $host; proxy_set_header X-Forwarded-For $remote_addr;",
    "whole-host": "proxy_set_header Host $http_host;",
    "forwarding": "proxy_set_header X-Forwarded-For $remote_addr;",
    "plain": 'proxy_set_header Sec-Fetch-Site "";',
}


@pytest.fixture
def proxied(model, tmp_path):
    """From a token to a client of nginx, which passes each of `PREFIXES` on to the service."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if nginx is None:
        assert not os.environ.get("CI"), "CI installs nginx"
        pytest.skip("nginx is not installed")

    def start(token):
        service = stack.enter_context(serving("m", token=token)).base_url
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        places = "".join(
            f"location /{name}/ {{ proxy_pass http://127.0.0.1:{service.port}/; {lines} }}"
            for name, lines in PREFIXES.items()
        )
        modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        folders = "".join(f"{module}_temp_path {module};" for module in modules)
        (settings := tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}"
            f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; {places} }} }}"
        )
        command = [nginx, "-p", tmp_path, "-c", settings, "-e", "stderr"]
        process = stack.enter_context(subprocess.Popen(command))
        stack.callback(process.terminate)

        def is_listening():
            assert process.poll() is None
            with socket.socket() as probe:
                return not probe.connect_ex(("127.0.0.1", port))

        eventually(is_listening)
        address, name = f"http://127.0.0.1:{port}", {"Host": f"models.example.test:{port}"}
        client = httpx.Client(base_url=address, headers=name, timeout=120, trust_env=False)
        return stack.enter_context(client)

    with contextlib.ExitStack() as stack:
        yield start


def test_the_token_passes_whatever_host_the_proxy_sends(proxied):
    client, body = proxied("secret"), {"inputs": [ROW]}
    bearer = {"Authorization": "Bearer secret", "Origin": f"https://{client.headers['host']}"}
    for prefix in PREFIXES:
        route = f"/{prefix}/score"
        reply = client.post(route, json=body, headers=bearer)
        assert reply.json()["results"][0]["verdict"] == "known"
        assert client.post(route, json=body, auth=("", "secret")).status_code == 200
        assert client.post(route, json=body).status_code == 401
        elsewhere = {"Origin": "http://other.example.test"}
        reply = client.post(route, json=body, auth=("", "secret"), headers=elsewhere)
        assert reply.status_code == 403
        assert client.head(f"/{prefix}/health").status_code == 200


def test_without_a_token_a_proxy_that_shows_itself_is_refused(proxied):
    client = proxied(None)
    for prefix in ("debian", "whole-host", "forwarding"):
        reply = client.get(f"/{prefix}/info")
        assert (reply.status_code, "OODIT_TOKEN" in reply.json()["detail"]) == (403, True)


def test_the_link_opens_the_page_under_a_prefix(proxied, browser):
    address = proxied("secret").base_url
    for prefix in ("debian", "plain"):
        with browser.new_page() as page:
            page.goto(f"{address}/{prefix}/?token=secret")
            assert page.url == f"{address}/{prefix}/"
            page.fill("#typed", " ".join(map(str, ROW)))
            page.click("text=Score it")
            expect(page.locator("#status")).to_have_text("1 input: 1 known.", timeout=60_000)

"""The manual's nginx in front of a server, and a shop's site beside it, on loopback."""

import re
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import psutil
import pytest

from tasks.cache_key import SOURCE_ROOT
from tests.processes import free_port, kill, wait_for

RECIPE = (SOURCE_ROOT / "docs" / "online.md").read_text()
TEMPORARY = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]


def block(language):
    return re.search(rf"```{language}\n(.*?)```", RECIPE, re.S)[1]


@contextmanager
def site(folder):
    """Yield its origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def nginx(folder, behind):
    """Yield its address."""
    if not (program := shutil.which("nginx")):
        pytest.skip("install nginx to test the recipe")
    signing = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    subprocess.run(signing.split(), cwd=folder, check=True, capture_output=True)
    server = (
        block("nginx").replace("443", f"127.0.0.1:{(port := free_port())}").replace("http://127.0.0.1:8000", behind)
    )
    server = server.replace("/etc/letsencrypt/live/chat.shop.example", str(folder))
    paths = "".join(f"{kind}_temp_path {folder};" for kind in TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"user root; daemon off; master_process off; pid {folder}/pid; events {{}} "
        f"http {{ access_log off; {paths} {server} }}"
    )
    process, address = psutil.Popen([program, "-c", folder / "nginx.conf", "-e", "stderr"]), f"https://127.0.0.1:{port}"

    def is_up():
        try:
            return httpx.get(f"{address}/health", verify=False, trust_env=False).is_success
        except httpx.TransportError:
            assert process.poll() is None
            return False

    try:
        wait_for(is_up, 60)
        yield address
    finally:
        kill(process)

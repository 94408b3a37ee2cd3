"""`ke serve`'s application and the servers of llama.cpp and Ollama, on loopback."""

import shutil
import subprocess
import threading
from contextlib import contextmanager, nullcontext

import httpx
import openai
import psutil
import pytest

from deployments.services import answers
from ke_core.models.export.vocabulary import SELECTORS
from ke_core.owner.conversations import Recorder
from ke_core.web.access import Access
from ke_core.web.app import make_app
from ke_core.web.desk import Desk
from ke_core.web.engine import Engine
from ke_core.web.server import listen, server_of
from tests.processes import free_port, kill, wait_for

WITHOUT_SELECTORS = dict.fromkeys(map(ord, SELECTORS))


@contextmanager
def running(app):
    """Yield its address."""
    with listen("127.0.0.1", 0) as listener:
        server = server_of(app)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def served(locate, name="shop", keeps_history=False, **access):
    with (
        Engine(locate) as engine,
        Recorder(name) if keeps_history else nullcontext() as recorder,
        running(make_app(Desk(engine, name, Access(**access), recorder))) as address,
    ):
        yield address, engine


def client_of(address, key="none"):
    return openai.OpenAI(
        base_url=f"{address}/v1", api_key=key, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
    )


@contextmanager
def ollama(folder):
    """Yield what replies to a history, with the model that the folder's Modelfile describes."""
    if not (program := shutil.which("ollama")):
        pytest.skip("install Ollama to test the Modelfiles")
    address = f"http://127.0.0.1:{(port := free_port())}"
    variables = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    variables["OLLAMA_NUM_PARALLEL"] = "4"
    process = psutil.Popen([program, "serve"], env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def reply(history):
        request = {"model": "shop", "messages": history, "stream": False, "options": {"num_thread": 1}}
        response = httpx.post(f"{address}/api/chat", json=request, timeout=120, trust_env=False)
        return response.raise_for_status().json()["message"]["content"].strip()

    try:
        wait_for(lambda: process.poll() is not None or answers(address)())
        subprocess.run([program, "create", "shop"], cwd=folder, env=variables, check=True, capture_output=True)
        yield reply
    finally:
        kill(process)


@contextmanager
def llama_server(folder):
    """Yield its address. llama.cpp runs with its defaults."""
    if not (program := shutil.which("llama-server")):
        pytest.skip("install llama.cpp to test the GGUF files")
    address = f"http://127.0.0.1:{(port := free_port())}"
    command = [program, "--model", folder / "model.gguf", "--host", "127.0.0.1", "--port", str(port), "--threads", "1"]
    process = subprocess.Popen([*command, "--ctx-size", "2048"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: process.poll() is not None or answers(f"{address}/health")())
        yield address
    finally:
        process.kill()
        process.wait()


@contextmanager
def llama_cpp(folder):
    """Yield what replies to a history."""

    def reply(history):
        request = {"messages": history, "max_tokens": 800}
        response = httpx.post(f"{address}/v1/chat/completions", json=request, timeout=120, trust_env=False)
        return response.raise_for_status().json()["choices"][0]["message"]["content"].strip()

    with llama_server(folder) as address:
        yield reply

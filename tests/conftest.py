import logging
import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess

import httpx
import pytest
from hypothesis import Phase, settings
from playwright.sync_api import expect, sync_playwright

# Before anything imports Prefect or MLflow: the tests must never touch the user's own servers or state.
HOME = Path(tempfile.mkdtemp(prefix="ke-tests-"))
for variable in [name for name in os.environ if name.startswith(("PREFECT_", "MLFLOW_", "PG"))]:
    del os.environ[variable]
os.environ |= {"KE_HOME": str(HOME), "HF_HUB_OFFLINE": "1"}
if not os.environ.get("KE_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
if "PYTEST_XDIST_WORKER" in os.environ:  # torch's threads stall on cores that other tests are using.
    os.environ["OMP_NUM_THREADS"] = "1"
# Prefect's and MLflow's own processes then start a third faster.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parent / "site"), os.getenv("PYTHONPATH")]))

import flows  # noqa: E402, F401
from ke_core.base.settings import KBSettings  # noqa: E402
from ke_core.corpora import babi5  # noqa: E402
from ke_core.corpora.source import EXAMPLES, locate  # noqa: E402
from tests import forking, postgresql, smd_files  # noqa: E402
from tests.releases.archives import model_with, unpack_release  # noqa: E402

# Shrinking a failed world takes minutes.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, phases=[Phase.generate]
)
settings.load_profile("seeded")


PATIENCE_MS = 120_000
SLOW_FILES = {"test_api", "test_format_1", "test_format_2", "test_launch", "test_learning", "test_mishaps", "test_up"}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem in SLOW_FILES or {"prefect_server", "ke_data", "postgres"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
    # The quick files come last, so that no worker is left with a long one while the other idles.
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


@pytest.fixture(scope="module", autouse=True)
def forked_trainers(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.path.stem != "test_launch":
            patch.setattr("ke_core.lm.launch.subprocess", forking)
        yield


@pytest.fixture(scope="session", autouse=True)
def certificates_read_once():
    """Each HTTP client would read them all again, which takes longer than its request."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("httpx._transports.default.create_ssl_context", cache(httpx.create_ssl_context))
        yield


@pytest.fixture(autouse=True)
def closed_streams_forgotten():
    """A command leaves the log pointing at the stream that was captured for its test."""
    yield
    logging.getLogger("ke_core").handlers = []


@pytest.fixture(autouse=True)
def accelerate_forgotten():
    """accelerate keeps the first precision of a process, and a trainer is the only one in its own."""
    yield
    if state := sys.modules.get("accelerate.state"):
        state.AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(scope="session")
def demo():
    return locate("demo").read(KBSettings())


@pytest.fixture
def demo_files(tmp_path):
    return shutil.copytree(EXAMPLES["demo"], tmp_path / "demo")


@pytest.fixture
def babi_folder(tmp_path):
    """Made-up files in bAbI's form. The dialogues show inn_b with another party size than the KB does."""

    def kb_lines(gap, **sizes):
        return "".join(
            f"1 {name} R_number{gap}{size}\n1 {name} R_owner{gap}{name[-1]}x\n" for name, size in sizes.items()
        )

    talk = "1 hi\thello\n2 a table for two\ti'm on it\n3 <SILENCE>\tapi_call two\n"
    talk += kb_lines(" ", inn_b="two") + "6 <SILENCE>\ttry inn_b\n7 thanks\tbye\n\n"
    (tmp_path / babi5.KB_FILE).write_text(kb_lines("\t", inn_a="two", inn_b="four", inn_c="six"))
    for split, name in babi5.SPLIT_FILES.items():
        (tmp_path / name).write_text(talk * (3 if split == "oov" else 2))
    return tmp_path


@pytest.fixture(scope="session")
def smd_folder(tmp_path_factory):
    return smd_files.write(tmp_path_factory.mktemp("smd"))


@pytest.fixture(scope="session")
def ke_data():
    if not os.environ.get("KE_DATA"):
        pytest.skip("set KE_DATA to test on the real corpora")
    return Path(os.environ["KE_DATA"])


@pytest.fixture(scope="session")
def camrest(ke_data):
    source = locate("camrest", data=ke_data / "camrest")
    return source.read(source.recipe("cpu", {}).kb)


@pytest.fixture
def notices(caplog, monkeypatch):
    """ke_core's log, which the command line otherwise keeps to itself."""
    monkeypatch.setattr(logging.getLogger("ke_core"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("ke_core"), "propagate", False)  # Or each would be caught twice.
    caplog.set_level(logging.INFO, "ke_core")
    return caplog


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    return unpack_release(1, tmp_path_factory.mktemp("format-1"))


@pytest.fixture(scope="session")
def imprinted_release(tmp_path_factory):
    """The folder of the first imprinted model that format 2 stored."""
    return model_with("$7.50", unpack_release(2, tmp_path_factory.mktemp("format-2")))


@pytest.fixture(scope="session")
def first_version(stored):
    return model_with("$7.50", stored)


@pytest.fixture(scope="session")
def second_version(stored, first_version):
    return next(manifest.parent for manifest in stored.rglob("ke_manifest.json") if manifest.parent != first_version)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("install chromium to test the pages")
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", loopback_only])
        page = browser.new_context(viewport={"width": 1280, "height": 900}, ignore_https_errors=True).new_page()
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page


@pytest.fixture(scope="session")
def postgres():
    with postgresql.server() as server:
        yield server


@pytest.fixture(scope="session")
def prefect_server():
    from prefect.testing.utilities import prefect_test_harness

    with prefect_test_harness(server_startup_timeout=120):
        yield


@pytest.fixture
def shared_server(prefect_server):
    """The variable that lets a command use this process's Prefect server, since a new one takes long to start."""
    from prefect.settings import get_current_settings

    return {"PREFECT_API_URL": get_current_settings().api.url}


@pytest.fixture
def ke_here(prefect_server, capsys):
    """Runs a command on another home, in this process, which has imported all that it needs."""
    from flows.cli.main import main
    from tasks.tracking import registry

    def run(home, *arguments):
        capsys.readouterr()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("KE_HOME", str(home))
            status = main(list(map(str, arguments)))
        return CompletedProcess(arguments, status, *capsys.readouterr())

    yield run
    registry.mlflow.set_tracking_uri(None)


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("KE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shop_model(tmp_path_factory):
    """The demo, with default settings."""
    from ke_core import api

    return api.train(api.Setup("demo"), tmp_path_factory.mktemp("shop") / "model")

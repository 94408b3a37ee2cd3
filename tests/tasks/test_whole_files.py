import threading
import time
from types import SimpleNamespace

from prefect import flow

from flows.adapt import CachedRun


def run_step(step, path):
    tracker = SimpleNamespace(folders=set(), follow_training=print)
    return flow(lambda: (CachedRun(tracker)(step, path) / "copy").read_text(), name="copying")()


def test_a_file_that_is_rewritten_between_its_hash_and_its_reading_does_not_poison_the_cache(prefect_server, tmp_path):
    (path := tmp_path / "kb.csv").write_text(whole := f"all rows of {tmp_path}")
    rewrites = ["half"]

    def copy(out, file):
        if rewrites:
            file.write_text(rewrites.pop())
        (out / "copy").write_text(file.read_text())
        file.write_text(whole) if file.read_text() != whole else None

    assert [run_step(copy, path), run_step(copy, path)] == [whole, whole]


def test_a_file_is_read_when_its_writer_has_finished(prefect_server, tmp_path):
    def write():
        for number in range(8):
            with path.open("a") as file:
                file.write(str(number))
            time.sleep(0.2)

    (path := tmp_path / "kb.csv").write_text("rows ")
    threading.Thread(target=write).start()
    assert run_step(lambda out, file: (out / "copy").write_text(file.read_text()), path) == "rows 01234567"

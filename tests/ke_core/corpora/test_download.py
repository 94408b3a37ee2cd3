import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from ke_core.base.errors import InputError
from ke_core.corpora import source
from ke_core.corpora.spec import CorpusSpec, RemoteFile, download_missing

CHECKSUM = hashlib.sha256(b"content").hexdigest()


@pytest.fixture
def publisher(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "plain.txt").write_bytes(b"content")
    (site / "page.txt").write_bytes(b"<html>Sign in</html>")
    with zipfile.ZipFile(site / "all.zip", "w") as archive:
        archive.writestr("release/packed.txt", b"content")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield lambda name, path: RemoteFile(name, f"http://127.0.0.1:{server.server_port}/{path}", CHECKSUM, "the page")
        server.shutdown()


def test_an_absent_corpus_is_downloaded_once(publisher, tmp_path, monkeypatch):
    files = [publisher("sub/plain.txt", "plain.txt"), publisher("packed.txt", "all.zip")]
    monkeypatch.setitem(source.PUBLISHED, "camrest", CorpusSpec(None, None, files=files))
    monkeypatch.setenv("KE_DATA", str(tmp_path / "data"))
    found = source.locate("camrest").files
    assert found["packed.txt"] == tmp_path / "data" / "camrest" / "packed.txt"
    assert [path.read_bytes() for path in found.values()] == [b"content", b"content"]
    (tmp_path / "site" / "all.zip").unlink()
    assert source.locate("camrest").files == found


@pytest.mark.parametrize(("path", "cause"), [("gone.txt", "404"), ("page.txt", "checksum"), ("all.zip", "holds no")])
def test_a_failed_download_says_where_to_get_the_files_and_where_to_put_them(publisher, tmp_path, path, cause):
    with pytest.raises(InputError, match=cause) as failure:
        download_missing([publisher("wanted.txt", path)], tmp_path / "data")
    assert f"Put these files in {tmp_path / 'data'}:\n  wanted.txt from the page" in str(failure.value)
    assert not (tmp_path / "data" / "wanted.txt").exists()

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deadpan.data.fetch import fetch
from deadpan.errors import DeadpanError
from deadpan.records import read_json, write_json

CONTENT = b"a,b\r\n1,2\r\n"


@pytest.fixture
def run(tmp_path, journal):
    (tmp_path / "mirror/some folder").mkdir(parents=True)
    (tmp_path / "mirror/some folder/x.csv").write_bytes(CONTENT)
    files = {"x.csv": {"path": "some folder/x.csv", "sha256": hashlib.sha256(CONTENT).hexdigest()}}
    write_json(tmp_path / "sources.json", {"sarc": {"credit": "c", "terms": "t", "files": files}})
    return partial(
        fetch, datasets=["sarc", "starter"], manifest=tmp_path / "sources.json", out=tmp_path / "raw", journal=journal
    )


@pytest.fixture(params=["folder", "url"])
def served(request, tmp_path, monkeypatch):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("DEADPAN_DATA_MIRROR", url if request.param == "url" else str(tmp_path / "mirror"))
        yield
        server.shutdown()


def test_files_arrive_unchanged(run, served, tmp_path):
    assert run(allow_unreachable=False) == {"files": 1}
    assert (tmp_path / "raw/sarc/x.csv").read_bytes() == CONTENT


def test_a_wrong_checksum_is_always_an_error(run, served, tmp_path):
    (tmp_path / "mirror/some folder/x.csv").write_bytes(CONTENT[:-1])
    with pytest.raises(DeadpanError, match=r"x\.csv is corrupt"):
        run(allow_unreachable=True)
    assert not (tmp_path / "raw").exists()


def test_unreachable_data_is_an_error_unless_allowed(run, tmp_path, journal, monkeypatch):
    monkeypatch.setenv("DEADPAN_DATA_MIRROR", "http://me:hunter2@127.0.0.1:9")
    with pytest.raises(DeadpanError, match="cannot be reached"):
        run(allow_unreachable=False)
    assert run(allow_unreachable=True)["provisional"]
    assert read_json(tmp_path / "raw/index.json") == {}
    assert "demonstrations" in journal.notes[0] and "hunter2" not in journal.notes[0]

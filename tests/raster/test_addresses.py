"""Imagery at a URL, served from this machine's loopback interface."""

import base64
import logging
import pickle
import shutil
import subprocess
import sys
import traceback
import urllib.request

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crackgis
from crackgis import CrackgisError
from crackgis.raster import open_imagery
from crackgis.raster.address import location_of
from tests.raster.rasters import TILED, pavement, read_whole, write
from tests.raster.test_refusals import virtual

SCENE = pavement()
SECRET = "s3cr3t"
LOGIN = base64.b64encode(f"me:{SECRET}".encode()).decode()

# In a process of its own, because GDAL holds Python's interpreter lock through some requests.
SERVER = """
import http.server, pathlib, re, sys

class Ranges(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name, _, query = self.path[1:].partition("?")
        with open("requests.log", "a") as log:
            print(name, file=log)
        is_allowed = query == "sig=" + sys.argv[1] or self.headers["Authorization"] == "Basic " + sys.argv[2]
        if not is_allowed or not pathlib.Path(name).is_file():
            return self.send_error(404 if is_allowed else 403)
        whole = pathlib.Path(name).read_bytes()
        span = re.match(r"bytes=(\\d+)-(\\d+)", self.headers["Range"] or "")
        part = whole[int(span[1]) : int(span[2]) + 1] if span else whole
        self.send_response(206 if span else 200)
        self.send_header("Content-Length", str(len(part)))
        if span:
            self.send_header("Content-Range", f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(whole)}")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)

    do_HEAD = do_GET

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Serves `tmp_path` to those who have the signature or the password."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, "-c", SERVER, SECRET, LOGIN]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        yield f"127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


@pytest.fixture
def said(caplog, capfd):
    caplog.set_level(logging.DEBUG)
    return lambda: caplog.text + "".join(capfd.readouterr())


FORMS = ["http://{}/{}?sig=" + SECRET, f"http://me:{SECRET}@{{}}/{{}}", "/vsicurl/http://{}/{}?sig=" + SECRET]


@pytest.mark.parametrize("form", FORMS)
def test_an_address_reads_as_the_file_does(tmp_path, host, said, form):
    write(tmp_path / "a.tif", SCENE, driver="COG", blocksize=128)
    mosaic = open_imagery(form.format(host, "a.tif"))
    assert np.array_equal(read_whole(pickle.loads(pickle.dumps(mosaic))).pixels, SCENE)
    assert ([str(path) for path in mosaic.paths], mosaic.files) == ([f"http://{host}/a.tif"], [])
    assert SECRET not in said() + repr(mosaic.paths)


def test_a_vsi_path_reads_from_an_archive(tmp_path):
    write(tmp_path / "a.tif", SCENE)
    archive = shutil.make_archive(tmp_path / "delivery", "zip", tmp_path, "a.tif")
    assert np.array_equal(read_whole(open_imagery(f"/vsizip/{archive}/a.tif")).pixels, SCENE)


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.tif", "HTTP 404"),
        ("notes.tif", "not in a raster format"),
        ("a.vrt", "not in a raster format"),
        ("cut.tif", "cannot be read"),
        ("coarse.tif", "too coarse"),
    ],
)
def test_no_refusal_shows_a_secret(tmp_path, host, said, form, name, cause):
    (tmp_path / "notes.tif").write_text("not an image")
    write(tmp_path / "a.vrt", SCENE, driver="VRT")
    write(tmp_path / "coarse.tif", SCENE, gsd_m=0.1)
    whole = write(tmp_path / "whole.tif", SCENE, **TILED).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(CrackgisError, match=f"^http://{host}/{name} .*{cause}") as caught:
        read_whole(open_imagery(form.format(host, name)))
    assert SECRET not in said() + "".join(traceback.format_exception(caught.value))


def test_an_expired_link_and_a_server_that_does_not_speak_https(tmp_path, host, said):
    write(tmp_path / "a.tif", SCENE)
    with pytest.raises(CrackgisError, match=r"a\.tif cannot be read \(HTTP 403\)"):
        open_imagery(f"http://{host}/a.tif?sig=old{SECRET}")
    with pytest.raises(CrackgisError, match=rf"^https://{host}/a\.tif cannot be read;"):
        open_imagery(f"https://{host}/a.tif?sig={SECRET}")
    assert SECRET not in said()


@pytest.mark.parametrize("form", FORMS)
def test_a_local_vrt_fetches_nothing_and_nor_do_the_commands(tmp_path, host, form):
    write(tmp_path / "a.tif", SCENE)
    address = form.format(host, "a.tif")
    with pytest.raises(CrackgisError, match="not a local file") as from_vrt:
        open_imagery(virtual(tmp_path / "a.vrt", 99, address))
    with pytest.raises(CrackgisError, match="Download it") as from_process:
        crackgis.process(address, tmp_path / "out.gpkg")
    assert SECRET not in f"{from_vrt.value} {from_process.value}"
    urllib.request.urlopen(FORMS[0].format(host, "a.vrt")).close()
    assert (tmp_path / "requests.log").read_text().split() == ["a.vrt"]


@given(st.text("ab:@/?#&=%1", max_size=6), st.text("ab:@/?#&=%1", max_size=6))
def test_an_address_prints_no_password_or_query_whatever_they_hold(before, after):
    secret = f"X{before}X{after}X"
    assert "X" not in str(location_of(f"https://me:{secret}@host.invalid/a.tif"))
    assert str(location_of(f"https://host.invalid:8/a.tif?sig={secret}")) == "https://host.invalid:8/a.tif"

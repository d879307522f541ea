"""No job connects to anything unless it is given an address.

GDAL, PROJ and OpenVINO go round Python's sockets, so this watches system calls and a real server.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import onnx
import pytest
import rasterio
from every_job import GROVE, JOBS, KEPT, kept
from helpers import need, write_raster, write_vrt

import croplens
from croplens import CropLensError

# It is a plain script, with no `__main__` guard.
EVERY_JOB = """
import os, pathlib, sys

def no_processes(event, arguments):
    assert event != "os.fork"

sys.addaudithook(no_processes)
import simulated
from every_job import CROWNS, GROVE, JOBS, LEAF, kept
from helpers import run, write_boxes, write_raster
import croplens

for name, job in JOBS.items():
    result = job.run(write_raster(f"{name}.tif", job.rgb))
    result.save(f"{name}.html")
trees = croplens.count_trees(write_raster("nad27.tif", GROVE, "EPSG:26718"))  # needs grids
for suffix in "csv xlsx gpkg geojson shp kml png".split():
    trees.save(f"found.{suffix}")
croplens.diagnose_leaves(LEAF)
frame = write_raster("heat.tif", simulated.mosaic(CROWNS, GROVE.shape[:2], [0] * len(CROWNS)))
croplens.read_thermal(frame).save("celsius.tif")
croplens.check_spray(frame, model=kept("thermal-logistic"), trees=JOBS["trees"].run("trees.tif"))
for format in ("shapefile", "isoxml", "agras"):
    found = JOBS["trees"].run("trees.tif")
    croplens.prescribe(found, format, format=format, rates="橄榄=9", unit="L/ha", elsewhere=0)
rows = [(image, *box, "tree") for image in ("trees.tif", "heads.tif") for box in CROWNS]
labels = write_boxes(pathlib.Path("labels.csv"), rows)
assert run("train", "detect", labels, "-o", "taught.onnx", "--steps", 1) == 0
assert run("info", "taught.onnx") == 0
os.chdir(".")  # marks the trace
assert run("trees", sys.argv[1]) == 2
"""


@pytest.fixture
def server(monkeypatch):
    """It has nothing to serve, and counts its `calls`."""

    class Counting(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.calls += 1
            self.send_error(404)

        do_HEAD = do_GET

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")  # GDAL may wait while it keeps this thread out
    with ThreadingHTTPServer(("127.0.0.1", 0), Counting) as own:
        own.calls, own.url = 0, f"http://127.0.0.1:{own.server_port}/a.tif"
        Thread(target=own.serve_forever, args=[0.01]).start()
        yield own
        own.shutdown()


def test_only_an_address_that_was_given_opens_a_connection(server, tmp_path):
    need(shutil.which("strace"), "strace")
    (tmp_path / "jobs.py").write_text(EVERY_JOB, "utf-8")
    calls = "trace=connect,sendto,sendmsg,sendmmsg,chdir"
    command = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", calls]
    paths = [Path(__file__).parent, Path(croplens.__file__).parents[1]]
    # Telemetry keeps quiet in CI, which would hide a fault here.
    own = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "CI": "", "HOME": str(tmp_path)}
    command += [sys.executable, "jobs.py", server.url]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, **own}, check=True)
    jobs, given = (tmp_path / "trace").read_text("utf-8").rsplit('chdir(".")', 1)
    assert not re.findall(r".*AF_INET.*", jobs)
    assert set(re.findall(r"port=htons\((\d+)\)", given)) == {str(server.server_port)}
    assert server.calls


def rasters(folder, url):
    """Files that make plain GDAL call `url`."""
    remote = f"/vsicurl/{url}"
    service = f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>"
    for name, part in (("part.vrt", remote), ("bare.vrt", url), ("disguised.tif", remote)):
        yield write_vrt(folder / name, part, 256, 192)
    yield write_vrt(folder / "nested.vrt", "part.vrt", 256, 192)
    (folder / "service.xml").write_text(service)
    yield write_vrt(folder / "service.vrt", "service.xml", 256, 192)
    size = 'rasterXSize="9" rasterYSize="9"'
    (folder / "warped.vrt").write_text(
        f'<VRTDataset {size} subClass="VRTWarpedDataset"><VRTRasterBand band="1" '
        f'subClass="VRTWarpedRasterBand"/><GDALWarpOptions><SourceDataset>{remote}?w'
        "</SourceDataset></GDALWarpOptions></VRTDataset>"
    )
    yield folder / "warped.vrt"
    for name, ending in (("overviews.tif", ".ovr"), ("mask.tif", ".msk")):
        (folder / f"{name}{ending}").write_text(service)
        yield write_raster(folder / "plain.tif", GROVE).rename(folder / name)
    with rasterio.open(write_raster(folder / "far.tif", GROVE), "r+") as raster:
        raster.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=f"{remote}?o")
    yield folder / "far.tif"


def layers(folder, url):
    source = f'<OGRVRTLayer name="a"><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer>'
    virtual = f"<OGRVRTDataSource>{source}</OGRVRTDataSource>"
    crs = {"type": "link", "properties": {"href": url}}
    texts = {
        **{f"virtual.{suffix}": virtual for suffix in ("gpkg", "shp", "geojson", "kml", "vrt")},
        "service.gpkg": f"<OGRWFSDataSource><URL>{url}</URL></OGRWFSDataSource>",
        "link.geojson": json.dumps({"type": "FeatureCollection", "crs": crs, "features": []}),
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
        yield folder / name
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.writestr("a.vrt", virtual)
    yield folder / "packed.zip"


def test_a_raster_that_names_an_address_is_refused_unfetched(server, tmp_path):
    good = write_raster(tmp_path / "good.tif", GROVE)
    for path in rasters(tmp_path, server.url):
        for read in (
            JOBS["trees"].run,
            croplens.read_thermal,
            lambda path: JOBS["inventory"].run(good, height=path),
            lambda path: croplens.measure_heads(good, masks_from=path),
        ):
            with pytest.raises(CropLensError):
                read(path)
            assert not server.calls, path.name
    assert set(JOBS["trees"].run(tmp_path).table.image) == {str(good)}
    assert not server.calls
    with suppress(OSError), rasterio.open(tmp_path / "part.vrt") as raster:
        raster.read()
    assert server.calls


def test_a_layer_that_names_an_address_is_refused_unfetched(server, tmp_path):
    good = write_raster(tmp_path / "good.tif", GROVE)
    for path in layers(tmp_path, server.url):
        for read in (
            lambda path: croplens.prescribe(path, rates="a=1", unit="L/ha", elsewhere=0),
            lambda path: JOBS["trees"].run(good, since=path),
            lambda path: JOBS["crops"].run(good, fields=path),
            lambda path: croplens.evaluate(kept("mask"), path),
        ):
            with pytest.raises(CropLensError):
                read(path)
            assert not server.calls, path.name


def test_a_model_cannot_keep_its_weights_at_an_address(server, tmp_path):
    model = onnx.load(KEPT / "mask.onnx")
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], server.url)
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(CropLensError, match="not a model"):
        croplens.predict(tmp_path / "a.onnx", GROVE)
    assert not server.calls

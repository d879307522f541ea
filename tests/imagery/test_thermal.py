"""The thermal reader, on files that the tests build and on real ones."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio
from helpers import TRANSFORM, run, write_raster
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image
from simulated import dji_jpeg, flir_block, flir_jpeg, jpeg_with, sensed

import croplens
from croplens.core.errors import ImageError

RAMP = np.linspace(10, 45, 24 * 32, dtype=np.float32).reshape(24, 32) + np.float32([0, 0.4] * 16)
rewriting = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def written(path, content):
    path.write_bytes(content)
    return path


scenes = st.tuples(
    st.floats(0.7, 1), st.floats(0, 120), st.floats(-30, 45), st.floats(0, 45), st.floats(5, 90)
)


@rewriting
@given(
    scenes, st.tuples(st.integers(1, 40), st.integers(1, 40)), st.floats(0, 90),
    st.sampled_from("<>"), st.sampled_from("<>"), st.booleans(), st.integers(200, 5000),
)  # fmt: skip
def test_any_layout_gives_back_the_scene(tmp_path, scene, shape, warmth, order, outer, png, part):
    truth = warmth + np.indices(shape).sum(axis=0) / 9
    block = flir_block(sensed(truth, *scene), order, outer, png, scene)
    found = croplens.read_thermal(written(tmp_path / "a.jpg", flir_jpeg(block, part)))
    assert found.celsius == pytest.approx(truth, abs=0.04)  # half a count


@rewriting
@given(scenes)
def test_overrides_equal_a_file_that_stores_them(tmp_path, scene):
    counts = sensed(RAMP)
    stored = written(tmp_path / "a.jpg", flir_jpeg(flir_block(counts, settings=scene)))
    other = written(tmp_path / "b.jpg", flir_jpeg(flir_block(counts)))
    overrides = dict(
        zip(("emissivity", "distance", "reflected", "air", "humidity"), scene, strict=True)
    )
    found = croplens.read_thermal(other, **overrides).celsius
    assert found == pytest.approx(croplens.read_thermal(stored).celsius, abs=1e-3)
    assert (np.diff(found.ravel()[counts.argsort(axis=None)]) >= 0).all()


@settings(rewriting, max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 255)), max_size=30),
    st.none() | st.integers(0, 2000),
    st.booleans(),
)
def test_a_damaged_block_is_read_or_refused_and_never_crashes(tmp_path, changes, length, png):
    block = bytearray(flir_block(np.arange(3000, 3768).reshape(24, 32), png=png))
    for place, value in changes:
        block[place] = value
    try:
        found = croplens.read_thermal(written(tmp_path / "a.jpg", flir_jpeg(block[:length])))
        assert found.celsius.shape == (found.height, found.width)
        assert not (found.celsius < -273.15).any()
    except ImageError as error:
        assert "a.jpg: " in str(error)


def test_a_png_in_the_other_byte_order_is_recognised(tmp_path):
    block = flir_block(sensed(RAMP).byteswap(), png=True)
    found = croplens.read_thermal(written(tmp_path / "a.jpg", flir_jpeg(block)))
    assert found.celsius == pytest.approx(RAMP, abs=0.03)


def test_a_turned_camera_and_a_sky_below_its_range(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = flir_jpeg(flir_block(sensed(RAMP - 70)), exif=exif)
    found = np.asarray(croplens.read_thermal(written(tmp_path / "a.JPG", content)))
    assert found == pytest.approx(np.rot90(RAMP - 70, -1).clip(-40), abs=0.11)


def test_16_bit_counts_are_temperatures_only_with_their_gain(tmp_path):
    counts = Image.fromarray(((RAMP + 273.15) / 0.04).round().astype(np.uint16))
    counts.save(
        tmp_path / "a.tiff", tiffinfo={700: b"<Camera:TlinearGain>0.04</Camera:TlinearGain>"}
    )
    counts.save(tmp_path / "b.tiff")
    assert croplens.read_thermal(tmp_path / "a.tiff").celsius == pytest.approx(RAMP, abs=0.021)
    assert not croplens.read_thermal(tmp_path / "b.tiff").is_celsius


def test_djis_counts_are_never_called_celsius(tmp_path, capsys):
    counts = np.random.default_rng(0).integers(18_000, 20_000, (512, 640))
    found = croplens.read_thermal(written(tmp_path / "a.jpg", dji_jpeg(counts)))
    assert (found.values() == counts).all()
    assert run("thermal", tmp_path / "a.jpg", "-o", tmp_path / "a.tif") == 2
    assert "relative values only" in capsys.readouterr().err
    assert not (tmp_path / "a.tif").exists()


@pytest.mark.parametrize(
    "text",
    [
        "20.5,21,22.25\n23,,-1.5\n",
        "\ufeff20,5;21;22,25\r\n23;;-1,5\r\n\r\n",
        "20.5\t21\t22.25\t\n23\tNaN\t-1.5\t\n",
        "20.5  21 22.25\n23 nan -1.5",
        'File:,IR_1.jpg,,\n\nFrame 1,"20,5",21,"22,25"\n,23,,"-1,5"\n',
        ",0,1,2\n0,20.5,21,22.25\n1,23,,-1.5\n",
    ],
)
def test_a_grid_as_programs_export_it(tmp_path, text):
    found = croplens.read_thermal(written(tmp_path / "a.csv", text.encode())).celsius
    np.testing.assert_array_equal(found, [[20.5, 21, 22.25], [23, np.nan, -1.5]])


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.jpg", jpeg_with([]), {}, "no radiometric data"),
        ("a.jpg", flir_jpeg(flir_block(sensed(RAMP)))[:900], {}, "damaged"),
        (
            "a.jpg",
            flir_jpeg(flir_block(sensed(RAMP), settings=(0, 1, 20, 20, 50))),
            {},
            "stored emissivity",
        ),
        ("a.jpg", jpeg_with([]), {"emissivity": 95}, "between 0.01 and 1"),
        ("a.csv", b"20,21\n22,23", {"air": 30}, "only for a FLIR"),
        ("a.csv", b"20,21,22\n22,23,24\n22,23", {}, "line 3 has 2 values"),
        ("a.csv", b"20,21,22,23\n22,23,hot,24", {}, "line 2: 'hot'"),
        ("a.csv", b"300,301\n302,303", {}, "kelvin"),
        ("a.csv", "Unit: °F\n70,71\n72,73".encode(), {}, "not in °C"),
        ("a.csv", b"", {}, "not a grid"),
        ("a.tif", b"II*", {}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_temperatures_is_refused(tmp_path, name, content, options, cause):
    with pytest.raises(croplens.CropLensError, match=cause):
        croplens.read_thermal(written(tmp_path / name, content), **options)


def test_a_mosaic_keeps_its_place_and_its_gaps(tmp_path, capsys):
    values = np.tile(RAMP, (12, 1))
    values[:5], values[-4:] = -10_000, 0
    source = write_raster(tmp_path / "a.tif", values, nodata=-10_000)
    assert run("thermal", source, "-o", tmp_path / "b.tif", "--json") == 0
    assert json.loads(capsys.readouterr().out)["mean_c"] == pytest.approx(
        values[5:-4].mean(), abs=1e-3
    )
    with rasterio.open(tmp_path / "b.tif") as copy:
        assert (copy.transform, copy.crs.to_epsg(), copy.dtypes) == (TRANSFORM, 32618, ("float32",))
        np.testing.assert_array_equal(copy.read(1), np.where(values > 0, values, np.nan))
    assert run("thermal", source, "-o", source) == 2
    with pytest.raises(ImageError, match="colours"):
        croplens.read_thermal(write_raster(tmp_path / "c.tif", np.ones((9, 9, 3), np.uint8)))


def test_real_files_match_their_references(data):
    for name in ("flir_tools", "vue_pro_r", "dji"):
        for row in pd.read_csv(data / "thermal" / name / "reference.csv").itertuples():
            found = croplens.read_thermal(data / "thermal" / name / row.file)
            middle = found.values()[row.height // 2, row.width // 2]
            if not found.is_celsius:
                assert middle == row.raw_centre
                continue
            ours = [middle, *(found.summary[figure] for figure in ("min_c", "mean_c", "max_c"))]
            assert ours == pytest.approx([row.centre_c, row.min_c, row.mean_c, row.max_c], abs=0.01)

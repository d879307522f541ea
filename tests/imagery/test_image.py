import numpy as np
import pytest
from affine import Affine
from helpers import write_raster
from hypothesis import given
from hypothesis import strategies as st

from croplens.core.errors import ImageError
from croplens.imagery.image import open_image
from croplens.imagery.source import Window
from croplens.imagery.tiles import ALIGN, tile_rows

GROUND = np.full((40, 40, 3), 90, np.uint8)
LOCAL = 'LOCAL_CS["farm grid",UNIT["metre",1]]'


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:32618", Affine(0.1, 0, 500_000, 0, -0.1, 4e6), (0.1, 0.1)),
        ("EPSG:32618", Affine(0.08, 0.06, 500_000, 0.06, -0.08, 4e6), (0.1, 0.1)),
        ("EPSG:3857", Affine(0.2, 0, 0, 0, -0.2, 8_399_738), (0.1, 0.1)),
        ("EPSG:4326", Affine(1e-6, 0, 10, 0, -1e-6, 60), (0.0558, 0.1114)),
        ("EPSG:2227", Affine(1, 0, 6.5e6, 0, -1, 2e6), (0.3048, 0.3048)),
        ("+proj=tmerc +lon_0=11 +ellps=GRS80", Affine(0.1, 0, 0, 0, -0.1, 4e6), (0.1, 0.1)),
        (LOCAL, Affine(0.1, 0, 20, 0, -0.1, 30), (0.1, 0.1)),
    ],
)
def test_pixels_are_measured_in_true_ground_metres(tmp_path, crs, transform, metres):
    image = open_image(write_raster(tmp_path / "a.tif", GROUND, crs, transform))
    assert image.pixel_m == pytest.approx(metres, rel=0.004)
    assert image.place.on_earth == (crs != LOCAL)


def test_metres_tagged_as_degrees_are_refused(tmp_path):
    with pytest.raises(ImageError, match="outside its CRS"):
        open_image(write_raster(tmp_path / "a.tif", GROUND, "EPSG:4326"))


@pytest.mark.parametrize("scale", [1 / 8, 0.3, 0.5, 0.707, 1, 1.414, 4])
def test_a_spot_keeps_its_place_at_every_scale(scale):
    rgb = np.zeros((1300, 1301, 3), np.uint8)
    rgb[1000:1064, 992:1056] = 200  # across the corner where four cells meet
    window = Window(int(900 * scale), int(900 * scale), int(250 * scale), int(250 * scale))
    seen = open_image(rgb).read(window, scale)[..., 0].astype(float)
    y, x = (np.average(axis + 0.5, weights=seen) for axis in np.indices(seen.shape))
    assert ((window.x + x) / scale, (window.y + y) / scale) == pytest.approx(
        (1024, 1032), abs=0.15 / scale
    )


@given(st.integers(1, 1500), st.integers(1, 1500), st.sampled_from([(128, 16), (320, 48), (64, 0)]))
def test_cores_cover_the_image_once_and_have_their_margin(width, height, layout):
    side, margin = layout
    extent, owners = Window(0, 0, width, height), np.zeros((height, width), int)
    for core, window in (tile for row in tile_rows(extent, side, margin) for tile in row):
        owners[core.slices()] += 1
        context = core.grown(margin).meeting(extent)
        assert context.meeting(window) == context
        assert max(window[2:]) <= side
        assert not any(number % ALIGN for number in (core.x, core.y, *window[2:]))
    assert (owners == 1).all()

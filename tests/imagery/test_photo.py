import struct

import numpy as np
import pytest
from heic import RED_OVER_BLUE_ON_ITS_SIDE
from helpers import difference, pixels_of, write_raster
from PIL import ExifTags
from PIL import Image as Pillow
from pyproj import CRS

from croplens.core.errors import ImageError
from croplens.imagery.image import open_image
from croplens.imagery.mask import valid_pixels

STORED_AS = {
    2: Pillow.Transpose.FLIP_LEFT_RIGHT,
    3: Pillow.Transpose.ROTATE_180,
    6: Pillow.Transpose.ROTATE_90,
    8: Pillow.Transpose.ROTATE_270,
}


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation_is_undone(scene, tmp_path, orientation, suffix):
    exif, path = Pillow.Exif(), tmp_path / f"a{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    quality = {"quality": 98} if suffix == ".JPG" else {}
    Pillow.fromarray(scene.rgb).transpose(STORED_AS[orientation]).save(path, exif=exif, **quality)
    assert difference(pixels_of(path), scene.rgb) < 3


@pytest.mark.parametrize(
    ("mode", "name"),
    [("P", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("RGB", "a.webp"), ("RGBA", "a.png")],
)
def test_colour_modes_give_the_rgb_copy(scene, tmp_path, mode, name):
    Pillow.fromarray(scene.rgb).convert(mode, palette=Pillow.Palette.ADAPTIVE).save(tmp_path / name)
    assert difference(pixels_of(tmp_path / name), scene.rgb) < 6


@pytest.mark.parametrize(("dtype", "factor"), [("uint8", 1), ("uint16", 257)])
def test_grey_photos_become_rgb(scene, tmp_path, dtype, factor):
    grey = scene.rgb[..., :1]
    Pillow.fromarray(grey[..., 0].astype(dtype) * factor).save(tmp_path / "a.png")
    assert (pixels_of(tmp_path / "a.png") == grey.repeat(3, axis=2)).all()


def test_a_12_bit_picture_in_a_16_bit_png_is_not_dark(scene, tmp_path):
    deep = scene.rgb.astype("uint16") * 16
    path = write_raster(tmp_path / "a.png", deep, None, None, driver="PNG")
    assert difference(pixels_of(path), scene.rgb) < 1


def test_heic_is_read_upright(tmp_path):
    (tmp_path / "a.HEIC").write_bytes(RED_OVER_BLUE_ON_ITS_SIDE)
    rgb = pixels_of(tmp_path / "a.HEIC")
    assert rgb.shape == (96, 64, 3)
    assert (rgb[10, 30].argmax(), rgb[85, 30].argmax()) == (0, 2)


def test_transparency_is_a_mask(scene):
    rgba = np.dstack([scene.rgb, np.full((620, 700), 255, np.uint8)])
    rgba[:50, :, 3] = 0
    assert (valid_pixels(pixels_of(rgba)) == (rgba[..., 3] > 0)).all()


def test_a_world_file_places_a_photo_but_only_a_crs_gives_metres(scene, tmp_path):
    Pillow.fromarray(scene.rgb).save(tmp_path / "a.jpg")
    (tmp_path / "a.jgw").write_text("0.125\n0\n0\n-0.125\n500000.0625\n3999999.9375\n")
    image = open_image(tmp_path / "a.jpg")
    assert image.place.to_map(np.zeros(2)).tolist() == [500_000, 4_000_000]
    assert image.gsd_cm is None


def test_a_prj_file_gives_a_world_file_its_crs(scene, tmp_path):
    Pillow.fromarray(scene.rgb).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("0.125\n0\n0\n-0.125\n500000\n4000000\n")
    (tmp_path / "a.prj").write_text(CRS("EPSG:32618").to_wkt("WKT1_ESRI"))
    assert open_image(tmp_path / "a.png").gsd_cm == pytest.approx(12.5, rel=0.001)


def claiming(path, width, height):
    Pillow.new("RGB", (16, 16)).save(path)
    content = path.read_bytes()
    at = content.index(b"\xff\xc0") + 5
    path.write_bytes(content[:at] + struct.pack(">HH", height, width) + content[at + 4 :])
    return path


def test_a_jpeg_bomb_is_refused_but_a_200_megapixel_photo_is_not(tmp_path):
    limit = Pillow.MAX_IMAGE_PIXELS
    with pytest.raises(ImageError, match="the limit for a photo is 400 megapixels"):
        open_image(claiming(tmp_path / "a.jpg", 65_000, 65_000))
    assert open_image(claiming(tmp_path / "b.jpg", 16_320, 12_240)).width == 16_320
    assert limit == Pillow.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("array", [np.zeros((3, 50, 50)), np.zeros(9), np.zeros((0, 0, 3))])
def test_an_array_of_the_wrong_shape_is_refused(array):
    with pytest.raises(ImageError, match="height × width"):
        open_image(array)

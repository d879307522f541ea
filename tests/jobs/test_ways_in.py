"""Trees from pieces of a mosaic, from map tiles and from one drone photo."""

import math

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from helpers import BOX, PIXEL_M, TRANSFORM, UTM, share_within, warped, write_raster
from PIL import ExifTags
from PIL import Image as Pillow
from pyproj import Geod, Transformer
from rasterio.vrt import WarpedVRT

import croplens
from croplens.imagery.image import open_image
from croplens.jobs.spray.crowns import read_crowns

ZOOM = 20


def pieces(rgb, folder, overlap=0):
    paths = []
    for x, y in ((0, 0), (333, 0), (0, 290), (333, 290)):
        part = rgb[y : None if y else 290 + overlap, x : None if x else 333 + overlap]
        at = TRANSFORM @ Affine.translation(x, y)
        paths.append(write_raster(folder / f"{x}_{y}.tif", part, transform=at))
    return paths


@pytest.mark.parametrize("overlap", [0, 50])
def test_pieces_of_a_mosaic_count_as_the_whole(scene, counted, tmp_path, overlap):
    paths = pieces(scene.rgb, tmp_path, overlap)
    result = croplens.count_trees(tmp_path)
    table, summary = result.table, result.summary
    assert table.lon.tolist() == pytest.approx(counted.table.lon.tolist(), abs=1e-8)
    assert summary["area_ha"] == pytest.approx(counted.summary["area_ha"], abs=2e-4)
    assert {i["image"]: i["count"] for i in summary["images"]} == dict(table.image.value_counts())
    last = table.image == str(paths[3])
    assert table[BOX][last].to_numpy() + [333, 290] * 2 == pytest.approx(counted.table[BOX][last])
    assert table.geometry.geom_equals_exact(counted.table.geometry, 0.01).all()


def test_a_broken_piece_costs_only_itself(scene, counted, tmp_path):
    broken = pieces(scene.rgb, tmp_path)[3]
    broken.write_bytes(broken.read_bytes()[:-90_000])
    result = croplens.count_trees(tmp_path, inventory=True)
    assert [failure.image for failure in result.failures] == [str(broken)]
    assert result.summary["count"] == pytest.approx(0.73 * len(counted.table), rel=0.1)


def test_rasters_on_other_grids_are_joined_when_asked(scene, counted, tmp_path):
    left = write_raster(tmp_path / "left.tif", scene.rgb[:, :420])
    at = TRANSFORM @ Affine.translation(300, 0)
    right = warped(
        write_raster(tmp_path / "r.tif", scene.rgb[:, 300:], transform=at),
        tmp_path / "right.tif",
        4326,
    )
    assert croplens.count_trees([left, right]).summary["count"] is None
    joined = croplens.count_trees([left, right], mosaic=True)
    assert joined.summary["count"] == pytest.approx(len(counted.table), abs=1)
    assert share_within(joined.table, counted.table, 0.5) > 0.98


def write_tiles(ortho, folder, from_south, zoom=ZOOM):
    size, edge = 2 * math.pi * 6_378_137 / 2**zoom, math.pi * 6_378_137
    with rasterio.open(ortho) as raster:
        left, bottom, right, top = rasterio.warp.transform_bounds(raster.crs, 3857, *raster.bounds)
        for x in range(int((left + edge) // size), int((right + edge) // size) + 1):
            for y in range(int((edge - top) // size), int((edge - bottom) // size) + 1):
                at = Affine(size / 256, 0, x * size - edge, 0, -size / 256, edge - y * size)
                grid = {"crs": 3857, "transform": at, "width": 256, "height": 256}
                with WarpedVRT(raster, add_alpha=True, resampling=2, **grid) as tile:
                    path = folder / f"{zoom}/{x}/{2**zoom - 1 - y if from_south else y}.png"
                    path.parent.mkdir(parents=True, exist_ok=True)
                    Pillow.fromarray(tile.read().transpose(1, 2, 0)).save(path, compress_level=1)


@pytest.mark.parametrize(
    ("from_south", "given"), [(True, ""), (False, "tiles"), (True, "tiles/20")]
)
def test_a_folder_of_map_tiles_is_one_image(ortho, counted, tmp_path, from_south, given):
    for zoom in (ZOOM - 1, ZOOM):
        write_tiles(ortho, tmp_path / "tiles", from_south, zoom)
    result = croplens.count_trees(tmp_path / given)
    assert result.summary["count"] == pytest.approx(len(counted.table), abs=2)
    assert share_within(result.table, counted.table, 0.5) > 0.98
    assert result.summary["area_ha"] == pytest.approx(counted.summary["area_ha"], rel=0.01)


def test_a_broken_map_tile_is_named_and_the_rest_are_counted(ortho, counted, tmp_path):
    write_tiles(ortho, tmp_path, False)
    broken = max(tmp_path.rglob("*.png"), key=lambda path: path.stat().st_size)
    broken.write_bytes(broken.read_bytes()[:3000])
    result = croplens.count_trees(tmp_path)
    assert [failure.image for failure in result.failures] == [str(broken)]
    assert 0.8 < result.summary["count"] / len(counted.table) < 0.95


def test_photos_filed_by_numbers_are_not_map_tiles(scene, tmp_path):
    for name in ("24/6/1.jpg", "24/6/2.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Pillow.fromarray(scene.rgb[:200, :200]).save(tmp_path / name)
    assert len(croplens.count_trees(tmp_path).summary["images"]) == 2


def drone_photo(rgb, path, yaw, pitch=-90.0, roll=0):
    """Of the middle of the synthetic orchard, with its top towards yaw plus roll."""
    lon, lat = Transformer.from_crs(UTM, 4326, always_xy=True).transform(*TRANSFORM @ (350, 310))
    matrix = cv2.getRotationMatrix2D((349.5, 309.5), yaw + roll + 0.6, 1)  # the grid is 0.6° askew
    turned = cv2.warpAffine(rgb, matrix, (700, 620))[130:490, 110:590]
    exif = Pillow.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (lat, 0.0, 0.0), 3: "W", 4: (-lon, 0.0, 0.0)}
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLengthIn35mmFilm: 24}
    noted = {"GimbalYawDegree": yaw, "GimbalPitchDegree": pitch, "GimbalRollDegree": roll}
    noted["RelativeAltitude"] = 600 * PIXEL_M * 24 / 43.27
    xmp = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in noted.items())
    Pillow.fromarray(turned).save(path, quality=95, exif=exif, xmp=f"<a {xmp}/>".encode())
    return path


@pytest.mark.parametrize(("yaw", "roll"), [(0, 0), (-140, 0), (60, 180)])
def test_a_drone_photo_is_placed_and_marked(scene, counted, tmp_path, yaw, roll):
    result = croplens.count_trees(drone_photo(scene.rgb, tmp_path / "a.JPG", yaw, roll=roll))
    assert share_within(counted.table, result.table, 1.2) > 0.9
    assert result.table.approximate.all()
    assert not counted.table.approximate.any()
    assert "approximate" in result.summary["notes"][-1]
    result.save(tmp_path / "trees.shp")
    with pytest.raises(croplens.CropLensError, match="only approximately"):
        croplens.prescribe(tmp_path / "trees.shp", rates="tree=1", unit="L/ha", elsewhere=0)
    with pytest.raises(croplens.CropLensError, match="only approximately"):
        read_crowns(tmp_path / "trees.shp")


def test_a_tilted_photo_is_not_placed(scene, tmp_path):
    table = croplens.count_trees(drone_photo(scene.rgb, tmp_path / "a.jpg", 0, -60)).table
    assert table[["lon", "crown_diameter_m"]].isna().all().all()


def test_two_real_photos_agree_on_their_ground(data):
    """Both were turned upside down in a viewer after the flight, which is undone here."""
    images = [open_image(path) for path in sorted((data / "formats/dji_photos").glob("*.JPG"))]
    features = []
    for image in images:
        image.place_by_camera()
        features.append(cv2.ORB.create(2000).detectAndCompute(image.resized(1000, 562), None))
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, True).match(features[0][1], features[1][1])
    best = sorted(matches, key=lambda match: match.distance)[:60]
    one, other = (
        image.lonlat((4000, 2250) - 4 * np.array([points[getattr(m, side)].pt for m in best]))
        for image, (points, _), side in zip(images, features, ("queryIdx", "trainIdx"), strict=True)
    )
    assert "Photo Viewer" in images[0].shot.editor
    assert images[0].gsd_cm == pytest.approx(1.7, abs=0.05)
    assert np.median(Geod(ellps="WGS84").inv(*one.T, *other.T)[2]) < 3

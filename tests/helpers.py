"""Making the files that tests need, and comparing what comes back."""

import os
import socket
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Geod
from rasterio.warp import Resampling, calculate_default_transform, reproject

from croplens.cli import main
from croplens.imagery.image import Overrides, open_image

UTM = "EPSG:32618"
PIXEL_M = 0.125
TRANSFORM = Affine(PIXEL_M, 0, 423_500, 0, -PIXEL_M, 4_644_000)
BOX = ["xmin", "ymin", "xmax", "ymax"]


def need(present, what):
    """Skip without `what`, except in CI, where nothing may be skipped."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_raster(path, pixels, crs=UTM, transform=TRANSFORM, tags=None, driver="GTiff", **options):
    bands = np.atleast_3d(pixels).transpose(2, 0, 1)
    count, height, width = bands.shape
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    layout = (driver, width, height, count, crs, transform, bands.dtype)
    with rasterio.open(path, "w", *layout, **options) as raster:
        if tags:
            raster.colorinterp = [rasterio.enums.ColorInterp[tag] for tag in tags.split()]
        raster.write(bands)
    return path


def warped(source, path, crs):
    with rasterio.open(source) as raster:
        transform, width, height = calculate_default_transform(
            raster.crs, crs, raster.width, raster.height, *raster.bounds
        )
        bands = np.zeros((3, height, width), np.uint8)
        original = rasterio.band(raster, [1, 2, 3])
        reproject(
            original, bands, dst_transform=transform, dst_crs=crs, resampling=Resampling.cubic
        )
    return write_raster(path, bands.transpose(1, 2, 0), crs, transform)


def write_vrt(path, part, width, height):
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{part}</SourceFilename>'
        f"<SourceBand>{band}</SourceBand></SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = f"<SRS>{UTM}</SRS><GeoTransform>{str(TRANSFORM.to_gdal())[1:-1]}</GeoTransform>"
    path.write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{place}{bands}</VRTDataset>'
    )
    return path


def pixels_of(item, **overrides):
    image = open_image(item, Overrides.parse(**overrides))
    return image.read(image.extent(1))


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


def share_within(table, reference, metres):
    """The share of the reference trees that have a tree of `table` within that distance."""
    pairs = np.broadcast_arrays(
        reference.lon.to_numpy()[:, None],
        reference.lat.to_numpy()[:, None],
        table.lon.to_numpy(),
        table.lat.to_numpy(),
    )
    return (Geod(ellps="WGS84").inv(*pairs)[2].min(axis=1) <= metres).mean()


def write_boxes(path, rows):
    lines = ["image_path,xmin,ymin,xmax,ymax,label", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def run(*arguments):
    """The command line in this process. Returns the exit code."""
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code

"""A prescription for DJI Agras drones: a boundary, and a raster of rates with a world file."""

import numpy as np
import shapely
from rasterio.io import MemoryFile

from croplens.imagery.place import WGS84
from croplens.outputs.rate_map import Files, RateMap
from croplens.outputs.rate_shapefile import shapefile

FOLDER = "DJI"


def files(plan: RateMap, name: str) -> Files:
    """The raster is in litres or kilograms a hectare, whatever unit the rates were given in."""
    assert plan.grid
    rates, to_lonlat = plan.grid
    with MemoryFile() as memory:
        with memory.open("GTiff", *rates.shape[::-1], 1, WGS84, to_lonlat, "float32") as raster:
            raster.write((rates * plan.unit.factor).astype(np.float32), 1)
        tiff = memory.read()
    world = (to_lonlat.a, 0, 0, to_lonlat.e, *(to_lonlat @ (0.5, 0.5)))
    fields = shapely.get_parts(plan.ground)
    return {
        **shapefile(f"{FOLDER}/Shapefile/{name}", fields, {"field": np.arange(len(fields)) + 1}),
        f"{FOLDER}/Rx/{name}.tif": tiff,
        f"{FOLDER}/Rx/{name}.tfw": "".join(f"{value:.12f}\n" for value in world).encode(),
    }

"""Thermal frames, and a simulated mosaic, once started: python benchmarks/thermal_speed.py DATA"""

import argparse
import sys
import tempfile
import timeit
from pathlib import Path

import geopandas
import numpy as np
from harness import HERE

from croplens import check_spray, read_thermal
from croplens.core import boxes as geometry
from croplens.imagery.place import apply

sys.path.append(str(HERE.parent / "tests"))
import simulated
from helpers import TRANSFORM, UTM, write_raster

PITCH_PX, ACROSS = 40, 100


def mosaic(folder: Path) -> None:
    grid = np.indices((ACROSS, ACROSS))[::-1].reshape(2, -1).T
    boxes, sprayed = geometry.around((grid + 0.5) * PITCH_PX, 26), grid[:, 0] % 10 > 2
    block = (grid < 10).all(axis=1)
    values = simulated.mosaic(boxes[block], (10 * PITCH_PX,) * 2, 2 * sprayed[block])
    values = np.tile(values, (ACROSS // 10,) * 2)
    path = write_raster(folder / "mosaic.tif", values, tiled=True, compress="deflate")
    shapes = geometry.polygons(apply(TRANSFORM, boxes.reshape(-1, 2, 2)).reshape(-1, 4))
    trees = geopandas.GeoDataFrame(geometry=shapes, crs=UTM)
    rows = [(n + 1, 0.2 * sprayed[n]) for n in np.flatnonzero(block)[::3]]
    cards = simulated.write_table(folder / "cards.csv", "tree,deposit", rows)
    seconds = timeit.timeit(lambda: check_spray(path, cards=cards, rate=15, trees=trees), number=1)
    print(f"Simulated mosaic, {values.size / 1e6:.0f} MP and {len(trees):,} trees: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    frame = parser.parse_args().data / "thermal/vue_pro_r/20210308_180009_R.jpg"
    times = timeit.repeat(lambda: read_thermal(frame).celsius, number=1, repeat=21)
    print(f"A 640 × 512 radiometric JPEG to °C: {1000 * np.median(times):.1f} ms")
    with tempfile.TemporaryDirectory() as scratch:
        mosaic(Path(scratch))


if __name__ == "__main__":
    main()

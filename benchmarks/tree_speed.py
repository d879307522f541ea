"""From a GeoTIFF on disk to a GeoPackage, beside the peers: python benchmarks/tree_speed.py DATA

The orchard is a patchwork of the two citrus test plots, flipped at random, at their own 12.8 cm.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
import shapely
from harness import HERE, median_run, peer_python, print_table
from rasterio.windows import Window

import croplens
from croplens.core import boxes as geometry
from croplens.core.threads import ordered_map
from croplens.imagery.image import open_image
from croplens.labels.dataset import read_examples
from croplens.labels.example import Example
from croplens.models.scores import figures, match_model

JOIN_PX = 24  # trees cut where two patches meet are not scored
AVX2_ONLY = {
    "OV_CPU_MAX_ISA": "AVX2",  # OpenVINO needs both of these
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}

OURS = """
import json, sys, time, numpy, croplens
croplens.count_trees(numpy.full((1024, 1024, 3), 90, "uint8"), scale=1)
started = time.perf_counter()
result = croplens.count_trees(sys.argv[1])
result.save(sys.argv[2])
print(json.dumps({"seconds": time.perf_counter() - started, "count": result.summary["count"]}))
"""


def patchwork(plots: list[Example], path: Path, side: int, tiled: bool = True) -> Example:
    height, width = (min(getattr(p.image, n) for p in plots) for n in ("height", "width"))
    pictures = [plot.image.read(plot.image.extent(1))[:height, :width] for plot in plots]
    rng, place = np.random.default_rng(0), plots[0].image.place
    boxes, scored = [], []
    layout = ("GTiff", side, side, 3, place.crs.to_wkt(), place.transform, "uint8")
    options = {"compress": "deflate", "predictor": 2, "bigtiff": "yes", "num_threads": "all_cpus"}
    with rasterio.open(path, "w", *layout, tiled=tiled, **options) as raster:
        for y in range(0, side, height):
            row = []
            for x in range(0, side, width):
                which, flip = rng.integers(len(plots)), rng.choice([1, -1])
                row.append(pictures[which][:, ::flip])
                own = plots[which].boxes
                own = own[(geometry.centres(own) < (width, height)).all(axis=1)]
                own = own if flip == 1 else own[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (width, 0) * 2
                boxes.append(np.add(own, (x, y) * 2))
                patch = shapely.box(x, y, min(x + width, side), min(y + height, side))
                scored.append(patch.buffer(-JOIN_PX))
            band = np.hstack(row)[: side - y, :side].transpose(2, 0, 1)
            raster.write(band, window=Window(0, y, side, band.shape[1]))
    shapes = geometry.polygons(np.vstack(boxes))
    return Example(
        open_image(path), shapes, np.full(len(shapes), "tree"), shapely.union_all(scored)
    )


def network_alone() -> float:
    """Megapixels a second on all cores, with nothing to read, merge or write."""
    engine, tile = croplens.load_model().engine.steady(), np.zeros((1280, 1280, 3), np.uint8)
    list(ordered_map(engine.run, [tile] * 8))
    started = time.perf_counter()
    list(ordered_map(engine.run, [tile] * 60))
    return 60 * tile.size / 3e6 / (time.perf_counter() - started)


def beside_the_peers(plots: list[Example], folder: Path, peers: Path, all_peers: bool) -> None:
    orchard, model = patchwork(plots, folder / "orchard.tif", 10_000), croplens.load_model()
    ours = median_run([sys.executable, "-c", OURS, "orchard.tif", "ours.gpkg"], folder)
    runs = {"CropLens": {**ours, "megapixels": 100.0}}
    patchwork(plots, folder / "strips.tif", 10_000, tiled=False)
    strips = median_run([sys.executable, "-c", OURS, "strips.tif", "ours.gpkg"], folder)
    runs["CropLens, from a GeoTIFF in strips"] = {**strips, "megapixels": 100.0}
    for name, title, repeats in (
        ("yolo", "SAHI, YOLO26n on OpenVINO", 3),
        ("yolo-tuned", "The same, overlap cut from 20 to 5 %", 3),
        ("deepforest", "DeepForest `predict_tile`", 1),
    )[: None if all_peers else 2]:
        command = [peers, HERE / "tree_peers.py", name, "orchard.tif", f"{name}.gpkg"]
        runs[title] = median_run(command, folder, repeats)
    rows = [
        [
            title,
            run["megapixels"],
            run["seconds"],
            speed,
            100 / ours["seconds"] / speed,
            run["count"],
        ]
        for title, run in runs.items()
        for speed in [run["megapixels"] / run["seconds"]]
    ]
    print_table(["Tool", "Megapixels", "Seconds", "MP/s", "CropLens is × as fast", "Found"], rows)
    print(f"The network alone: {network_alone():.0f} MP/s")
    print("On this raster:", figures([match_model(model, orchard)], model.card.threshold), "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, default=Path(".venv-peers"), help="their venv")
    parser.add_argument("--avx2", action="store_true", help="use no later instructions, on x86")
    options = parser.parse_args()
    if options.avx2 and not AVX2_ONLY.items() <= os.environ.items():  # they are read at the start
        os.execve(sys.executable, sys.orig_argv, {**os.environ, **AVX2_ONLY})
    plots = read_examples(options.data / "trees/citrus_colombia/test")
    with tempfile.TemporaryDirectory() as scratch:
        beside_the_peers(plots, Path(scratch), peer_python(options.peers), not options.avx2)


if __name__ == "__main__":
    main()

"""The tree model on the test splits: python benchmarks/tree_accuracy.py DATA [--training]"""

import argparse
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import rasterio
from harness import measured, print_table
from PIL import Image as Pillow
from pyproj import Geod
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

import croplens
from croplens.core.detections import Detections
from croplens.labels.dataset import read_examples
from croplens.models.scores import figures, match
from croplens.outputs.findings import BOX

SETS = (
    "citrus_colombia",
    "olive_puglia",
    "oil_palm_drone",
    "neon",
    "trees_argentina",
    "urban_points",
)
FIGURES = ("labelled", "count", "count_error_percent", "precision", "recall", "f1", "ap")
HEADER = ["Labelled", "Found", "Count error (%)", "Precision", "Recall", "F1", "AP"]
SAMPLES = "formats/geotiff_samples"
# Real pictures with next to no trees, none of them trained on.
TREE_FREE = {
    "Dry pasture with one tree, 10 cm": f"{SAMPLES}/coco/5dded5bc0140b80006d2e565_23.tif",
    "Roofs, roads and a wooded river": f"{SAMPLES}/coco/5b90f92da0d7280005fab355_4310.tif",
    "Farm fields, no scale": "crops/agrovision_drone/mosaic/field.png",
    "Row-crop trial plots, 1 cm": f"{SAMPLES}/orthosmall.tif",
    "Broccoli, no scale": "heads/broccoli_uav/test/images",
}


def deepforest_on_neon(neon: Path) -> dict:
    stored = pd.read_csv(neon / "deepforest_predictions_test.csv")
    matches = []
    for example in read_examples(neon / "test"):
        rows = stored[stored.image_path == Path(example.image.name).name]
        found = Detections(rows[list(BOX)].values, rows.score.values, np.zeros(len(rows), int))
        matches.append(match(found, ["tree"], example))
    return figures(matches, 0)


def test_splits(trees: Path, model: str) -> None:
    scores = {name: croplens.evaluate(model, trees / name / "test").summary for name in SETS}
    scores["neon, DeepForest's stored predictions"] = deepforest_on_neon(trees / "neon")
    print_table(["Set", *HEADER], [[name, *(s[f] for f in FIGURES)] for name, s in scores.items()])


def in_eight_bits(trees: Path, model: str) -> None:
    """As large images are run."""
    with patch("croplens.models.scanning.MANY_TILES", 0):
        scores = {n: croplens.evaluate(model, trees / n / "test").summary for n in SETS[:4]}
    rows = [[name, *(each[f] for f in FIGURES)] for name, each in scores.items()]
    print_table(["In 8 bits", *HEADER], rows)


def copy(
    source: Path, path: Path, crs: str | None = None, times: int = 1, deep: bool = False
) -> Path:
    with (
        rasterio.open(source) as raster,
        WarpedVRT(raster, crs=crs, resampling=Resampling.cubic) as view,
    ):
        shape = (view.height * times, view.width * times)
        bands = view.read([1, 2, 3], out_shape=shape, resampling=Resampling.cubic)
        bands = bands.astype("uint16") * 257 if deep else bands
        transform = view.transform @ view.transform.scale(1 / times)
        with rasterio.open(
            path, "w", "GTiff", *shape[::-1], 3, view.crs, transform, bands.dtype
        ) as out:
            out.write(bands)
    return path


def copies(trees: Path, model: str, folder: Path) -> None:
    plots, rows = sorted((trees / "citrus_colombia/test").glob("*.tif")), []
    for title, options in {
        "Enlarged 4 times": {"times": 4},
        "Enlarged 3 times": {"times": 3},
        "EPSG:4326": {"crs": "EPSG:4326"},
        "Web Mercator": {"crs": "EPSG:3857"},
        "16-bit": {"deep": True},
    }.items():
        changes, near = [], []
        for plot in plots:
            before = croplens.count_trees(plot, model=model).table
            after = croplens.count_trees(copy(plot, folder / "a.tif", **options), model=model).table
            ends = (before.lon.values[:, None], before.lat.values[:, None], after.lon, after.lat)
            metres = Geod(ellps="WGS84").inv(*np.broadcast_arrays(*ends))[2].min(axis=1)
            changes.append(100 * (len(after) / len(before) - 1))
            near += list(metres <= 0.5)
        rows.append([title, max(changes, key=abs), 100 * float(np.mean(near))])
    print_table(["Copy", "Worse plot's change in count (%)", "Trees within 0.5 m (%)"], rows)


def tree_free(data: Path, model: str) -> None:
    rows = []
    for title, name in TREE_FREE.items():
        summary = croplens.count_trees(data / name, model=model).summary
        sizes = [Pillow.open(image["image"]).size for image in summary["images"]]
        found = sum(image["count"] for image in summary["images"])
        rows.append([title, sum(width * height for width, height in sizes) / 1e6, found])
    print_table(["Ground", "Megapixels", "Found"], rows)


def citrus_and_wild(trees: Path, split: str, path: Path) -> Path:
    """Citrus plots and NEON forest as two classes. The plots' other trees are left out of both."""
    tables = []
    for name, names in (
        ("citrus_colombia", {"Lemon": "citrus", "Orange": "citrus", "Tree": "ignore"}),
        ("neon", {"Tree": "wild"}),
    ):
        folder = (trees / name / split).absolute()
        table = pd.read_csv(folder / "boxes.csv")
        paths = [str(folder / image) for image in table.image_path]
        tables.append(table.assign(image_path=paths, label=table.label.map(names)))
    pd.concat(tables).to_csv(path, index=False)
    return path


def training(trees: Path, folder: Path) -> None:
    train = [sys.executable, "-m", "croplens", "train", "detect", "-o", "a.onnx", "--json"]
    citrus = trees.absolute() / "citrus_colombia"
    run = measured([*train, citrus / "train", "--from", "imagenet", "--minutes", 2], folder)
    scores = croplens.evaluate(folder / "a.onnx", citrus / "test").summary
    rows = [["citrus, from ImageNet", run["process_seconds"], *(scores[f] for f in FIGURES)]]
    both = citrus_and_wild(trees, "train", folder / "train.csv")
    run = measured([*train, both, "--minutes", 1], folder)
    scores = croplens.evaluate(
        folder / "a.onnx", citrus_and_wild(trees, "test", folder / "test.csv")
    ).summary
    for name, each in scores["classes"].items():
        rows.append([f"two classes: {name}", run["process_seconds"], *(each[f] for f in FIGURES)])
    print_table(["Training", "Seconds", *HEADER], rows)
    print("Found trees with the right one of the two classes:", scores["label_accuracy"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="trees")
    parser.add_argument("--training", action="store_true", help="also train, for three minutes")
    options = parser.parse_args()
    trees = options.data / "trees"
    with tempfile.TemporaryDirectory() as scratch:
        test_splits(trees, options.model)
        in_eight_bits(trees, options.model)
        copies(trees, options.model, Path(scratch))
        tree_free(options.data, options.model)
        if options.training:
            training(trees, Path(scratch))


if __name__ == "__main__":
    main()

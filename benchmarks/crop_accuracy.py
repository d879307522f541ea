"""Crops named and measured: python benchmarks/crop_accuracy.py DATA"""

import argparse
import tempfile
from pathlib import Path

import crop_scenes
import cv2
import numpy as np
import rasterio
from harness import print_table
from scipy.ndimage import uniform_filter

import croplens

BINS = 8
TILE_PX = 16


def eurosat(data: Path, steps: int | None) -> None:
    table = croplens.map_crops(data / "test", examples=data / "train").table
    truths = [Path(name).parent.name for name in table.image]
    rows = [
        [
            "`crops --examples`",
            (table.best_guess == truths).mean(),
            (table.label == "unknown").mean(),
        ]
    ]
    for recipe, budget in (("frozen", {}), ("fine-tune", {"steps": steps}))[: 1 + bool(steps)]:
        model = croplens.train("classify", data / "train", recipe=recipe, **budget)
        scores = croplens.evaluate(model, data / "test").summary
        rows.append(
            [
                f"`train classify --recipe {recipe}`",
                scores["accuracy"],
                scores["unknown_among_known"],
            ]
        )
    rows = [[name, 100 * right, 100 * unknown] for name, right, unknown in rows]
    print_table(["`eurosat`", "Best guess right (%)", "`unknown` (%)"], rows)


def memberships(rgb: np.ndarray, spread: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """For each pixel, its bin of each of hue, saturation and value, and of red, green and blue."""
    values = np.dstack([cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV), rgb])
    bins = ((values - spread[0]) / (spread[1] - spread[0]) * BINS).clip(0, BINS - 1).astype(int)
    return np.eye(BINS, dtype=np.float32)[bins].reshape(*rgb.shape[:2], -1)


def by_histogram(train: Path, mosaic: np.ndarray) -> np.ndarray:
    """Linear discriminant analysis of a sliding window's colour histograms. Numbered from 1."""
    folders = sorted(train.iterdir())
    tiles = [[cv2.imread(str(p))[..., ::-1].copy() for p in sorted(f.iterdir())] for f in folders]
    pixels = np.vstack([tile for own in tiles for tile in own])
    values = np.dstack([cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), pixels])
    spread = tuple(np.percentile(values, [1, 99], axis=(0, 1)))
    known = [
        np.sqrt([memberships(tile, spread).mean(axis=(0, 1)) for tile in own]) for own in tiles
    ]
    means = np.array([own.mean(axis=0) for own in known])
    scatter = np.cov(np.vstack([own - own.mean(axis=0) for own in known]).T)
    weights = np.linalg.solve(
        scatter + 0.3 * scatter.diagonal().mean() * np.eye(len(scatter)), means.T
    )
    windows = np.sqrt(uniform_filter(memberships(mosaic, spread), (TILE_PX, TILE_PX, 1)).clip(0))
    return (windows @ weights - (means * weights.T).sum(axis=1) / 2).argmax(axis=2) + 1


def agrovision(data: Path, folder: Path) -> None:
    """Taught on the training plots' tiles; scored on every labelled pixel of the test plots."""
    labels = cv2.imread(str(data / "mosaic/labels.png"), cv2.IMREAD_GRAYSCALE)
    true = np.zeros_like(labels)
    for number, crop in enumerate(sorted((data / "test").iterdir()), 1):
        x, y = (int(n) + TILE_PX // 2 for n in next(crop.iterdir()).stem.split("_")[1:])
        plots = cv2.connectedComponents((labels == labels[y, x]).view(np.uint8), connectivity=4)[1]
        true[plots == plots[y, x]] = number
    for path in (data / "train").glob("*/*"):
        x, y = (int(n) + TILE_PX // 2 for n in path.stem.split("_")[1:])
        assert not true[y, x], f"{path} lies in a test plot"
    croplens.map_crops(data / "mosaic/field.png", examples=data / "train").save(folder / "map.tif")
    with rasterio.open(folder / "map.tif") as raster:
        ours = raster.read(1)
    baseline = by_histogram(
        data / "train", cv2.imread(str(data / "mosaic/field.png"))[..., ::-1].copy()
    )
    rows, crops = [], range(1, true.max() + 1)
    for name, said in (("CropLens", ours), ("Colour histograms", baseline)):
        plots = sum(np.bincount(said[true == crop]).argmax() == crop for crop in crops)
        unknown = (said > true.max())[true > 0].mean()
        rows.append(
            [name, 100 * (said == true)[true > 0].mean(), 100 * unknown, f"{plots} of {len(crops)}"]
        )
    print_table(["`agrovision_drone`", "Pixels right (%)", "`unknown` (%)", "Plots right"], rows)


def hectares(data: Path, folder: Path) -> None:
    """Example fields are made of training tiles, and the rest of test tiles."""
    crops, side, gsd_m = ("AnnualCrop", "Forest", "Pasture", "Residential"), 3072, 0.1
    shapes = crop_scenes.boundaries(side, 5, seed=1)
    labels, taught = [crops[n % len(crops)] for n in range(len(shapes))], 2 * len(crops)
    textures = [
        crop_scenes.patchwork(data / ("train" if n < taught else "test") / label, n)
        for n, label in enumerate(labels)
    ]
    crop_scenes.write_mosaic(folder / "farm.tif", side, gsd_m, shapes, textures)
    examples = crop_scenes.write_layer(
        folder / "examples.gpkg", gsd_m, shapes[:taught], labels[:taught]
    )
    mapped = croplens.map_crops(folder / "farm.tif", examples=examples).summary["classes"]
    rows = []
    for crop in crops:
        area_px = sum(s.area for s, label in zip(shapes, labels, strict=True) if label == crop)
        true, said = area_px * (gsd_m / 0.9996) ** 2 / 10_000, mapped[crop]["area_ha"]
        rows.append([crop, f"{true:.3f}", f"{said:.3f}", f"{100 * (said / true - 1):+.1f}"])
    print_table(["Class", "True (ha)", "Mapped (ha)", "Error (%)"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--fine-tune", type=int, metavar="STEPS", help="also fine-tune on eurosat")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        agrovision(options.data / "crops/agrovision_drone", Path(scratch))
        hectares(options.data / "crops/eurosat", Path(scratch))
    eurosat(options.data / "crops/eurosat", options.fine_tune)


if __name__ == "__main__":
    main()

"""Gaps, outlines and heights on real orchards: python benchmarks/inventory_accuracy.py DATA"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from harness import print_table
from rasterio.features import geometry_mask

import croplens
from croplens.core import boxes as geometry
from croplens.labels.dataset import read_examples
from croplens.labels.example import Example
from croplens.outputs.findings import BOX


def between_neighbours(middles: np.ndarray, rng: np.random.Generator) -> tuple[list[int], float]:
    """A tenth of the labelled trees that stand midway between two near ones, which stay."""
    steps = middles[None] - middles[:, None]
    near = np.argsort(np.abs(steps), axis=1)[:, 1:5]
    steps = np.take_along_axis(steps, near, axis=1)
    spacing = float(np.median(np.abs(steps[:, 0])))
    close = np.abs(steps) < 1.3 * spacing
    opposite = (np.abs(steps[:, :, None] + steps[:, None]) < 0.3 * spacing) & close[:, :, None]
    flanks = {t: near[t, np.argwhere(opposite[t])[0]] for t in np.flatnonzero(opposite.any((1, 2)))}
    chosen: list[int] = []
    for tree in rng.permutation(list(flanks)).tolist():
        needed = {int(each) for other in chosen for each in flanks[other]}
        if (
            len(chosen) < len(flanks) / 10
            and tree not in needed
            and not {*flanks[tree]} & {*chosen}
        ):
            chosen.append(tree)
    return chosen, spacing


def painted_out(rgb: np.ndarray, boxes: np.ndarray, chosen: list[int], how: str) -> np.ndarray:
    def ovals(some: np.ndarray, size: float) -> np.ndarray:
        mask = np.zeros(rgb.shape[:2], np.uint8)
        for middle, extent in zip(geometry.centres(some), geometry.extents(some), strict=True):
            cv2.ellipse(mask, (middle.tolist(), (size * extent).tolist(), 0), 1, -1)
        return mask

    mask = ovals(boxes[chosen], 1.25) > ovals(np.delete(boxes, chosen, axis=0), 0.8)
    if how == "inpainted":
        return cv2.inpaint(rgb, mask.view(np.uint8), 5, cv2.INPAINT_TELEA)
    ground = ((ovals(boxes, 1.25) == 0) & (rgb.min(axis=2) < 245)).astype(np.float32)
    total, count = (cv2.blur(each, (101, 101)) for each in (rgb * ground[..., None], ground))
    grain = np.random.default_rng(0).normal(0, 6, (*mask.shape, 1))
    fill = (total / count[..., None].clip(1e-6) + grain).clip(3, 250).astype(np.uint8)
    return np.where(mask[..., None], fill, rgb)


def gaps_found(example: Example, how: str, seed: int) -> Counter[str]:
    image, boxes = example.image, example.boxes
    middles = geometry.centres(boxes) @ [1, 1j]
    chosen, spacing = between_neighbours(middles, np.random.default_rng(seed))
    rgb = painted_out(image.read(image.extent(1)), boxes, chosen, how)
    gaps = croplens.count_trees(rgb, gsd=image.gsd_cm, inventory=True).gaps.table
    spots = geometry.centres(gaps[list(BOX)].to_numpy(float))
    hit = np.abs(spots @ [1, 1j] - middles[chosen, None]) < spacing / 2
    standing = shapely.union_all(geometry.polygons(np.delete(boxes, chosen, axis=0)))
    # The planting: the labelled trees, with holes and bays of up to four places closed.
    planting = (
        shapely.multipoints(geometry.centres(boxes)).buffer(2.5 * spacing).buffer(-2 * spacing)
    )
    on_tree = shapely.contains_xy(standing, *spots.T) & ~hit.any(axis=0)
    outside = ~shapely.contains_xy(planting, *spots.T)
    return Counter(
        painted=len(chosen), found=int(hit.any(axis=1).sum()), reported=len(spots),
        on_tree=int(on_tree.sum()), outside=int(outside.sum()),
    )  # fmt: skip


def gaps(data: Path, split: str, seeds: int, every: int) -> None:
    citrus = read_examples(data / "citrus_colombia" / split)
    sets = {f"Citrus `{Path(each.image.name).stem}`": [each] for each in citrus}
    sets["Olive"] = read_examples(data / "olive_puglia" / split)[::every]
    rows = []
    for name, examples in sets.items():
        for how in ("ground colour", "inpainted"):
            runs = range(seeds if len(examples) == 1 else 1)
            n = sum((gaps_found(e, how, seed) for e in examples for seed in runs), Counter[str]())
            wrong = [100 * n[key] / max(n["reported"], 1) for key in ("on_tree", "outside")]
            rows.append(
                [name, how, n["painted"], 100 * n["found"] / n["painted"], n["reported"], *wrong]
            )
    print_table(
        ["Orchard", "Paint", "Painted out", "Found %", "Gaps", "On a tree %", "Outside %"], rows
    )


def on_a_hillside(source: Path, path: Path) -> Path:
    """A slope of about 25 %, with swells 40 m long."""
    with rasterio.open(source) as raster:
        y, x = np.indices(raster.shape) * raster.res[0]
        hill = 850 + 0.22 * x + 0.12 * y + 1.5 * np.sin(x / 6.4) * np.cos(y / 9)
        surface = (raster.read(1, masked=True) + hill).filled(-10_000).astype(np.float32)
        with rasterio.open(path, "w", **raster.profile | {"nodata": -10_000}) as copy:
            copy.write(surface, 1)
    return path


def heights(data: Path, split: str) -> None:
    rows = []
    for plot in sorted((data / "citrus_colombia" / split).glob("*.tif")):
        canopy = data / "citrus_colombia/chm" / plot.name
        table = croplens.count_trees(plot, height=canopy).table
        with tempfile.TemporaryDirectory() as scratch:
            surface = on_a_hillside(canopy, Path(scratch, "surface.tif"))
            again = croplens.count_trees(plot, height=surface).table.height_m
        with rasterio.open(canopy) as raster:
            values, grid = raster.read(1, masked=True).filled(0), (raster.shape, raster.transform)
        tops = [values[~geometry_mask([crown], *grid)].max(initial=0) for crown in table.geometry]
        off = [(table.height_m - other).abs() for other in (tops, again)]
        rows.append([plot.stem, len(table), off[0].median(), off[1].median(), off[1].quantile(0.9)])
    print_table(
        ["Plot", "Trees", "From the highest cell, m", "On the hillside, m", "90th centile"], rows
    )


def outlines(data: Path) -> None:
    folder = data / "olive_puglia/formats"
    result = croplens.count_trees(folder / "157.tif", inventory=True)
    rows, image = result.findings.rows, result.findings.rows.images[0]
    lines = (line.split()[1:] for line in (folder / "157.txt").read_text().splitlines())
    rings = (np.array(line, float).reshape(-1, 2) * (image.width, image.height) for line in lines)
    truth = shapely.make_valid([shapely.Polygon(ring) for ring in rings])
    found = np.hstack([shapes for _, shapes in rows.with_outlines(image)])
    boxes = result.table[list(BOX)].to_numpy()
    ring = np.exp(2j * np.pi * np.arange(32) / 32)
    unit = np.column_stack([ring.real, ring.imag]) / 2
    ovals = shapely.polygons(
        geometry.centres(boxes)[:, None] + geometry.extents(boxes)[:, None] * unit
    )
    own, labelled = shapely.STRtree(truth).query(shapely.centroid(found), "within")
    table = []
    for name, shapes in (
        ("Outline", found),
        ("Ellipse in the box", ovals),
        ("Box", geometry.polygons(boxes)),
    ):
        a, b = shapes[own], truth[labelled]
        iou = shapely.area(shapely.intersection(a, b)) / shapely.area(shapely.union(a, b))
        table.append(
            [name, len(a), iou.mean(), 100 * np.median(shapely.area(a) / shapely.area(b) - 1)]
        )
    print_table(["Shape", "Olives", "Mean IoU", "Median area error %"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=5, help="paintings of each citrus plot")
    parser.add_argument("--every", type=int, default=1, help="take every nth olive parcel")
    options = parser.parse_args()
    gaps(options.data / "trees", options.split, options.seeds, options.every)
    heights(options.data / "trees", options.split)
    outlines(options.data / "trees")


if __name__ == "__main__":
    main()

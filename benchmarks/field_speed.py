"""Speed and memory of heads and crops: python benchmarks/field_speed.py DATA [HEAD_MODEL]

The large rasters are composed: of a broccoli tile, reflected, and of fields of eurosat tiles.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import crop_scenes
import cv2
import shapely
from harness import measured, median_run, print_table

GIGAPIXEL = 31_623
CROPS = ("AnnualCrop", "Forest", "Pasture", "PermanentCrop", "HerbaceousVegetation")

HEADS = """
import json, sys, time, numpy, croplens
model = croplens.load_model(sys.argv[1])
croplens.measure_heads(numpy.full((1500, 1500, 3), 90, "uint8"), model=model)
started = time.perf_counter()
result = croplens.measure_heads(sys.argv[2:], model=model)
result.save("heads.csv")
print(json.dumps({"seconds": time.perf_counter() - started, **result.summary}))
"""


def command(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "croplens", *arguments, "--json"]


def heads(data: Path, model: Path, folder: Path) -> None:
    tiles = [data / f"heads/broccoli_uav/{split}/images" for split in ("train", "test")]
    run = median_run([sys.executable, "-c", HEADS, model, *tiles], folder)
    megapixels = len(run["images"]) * 1500**2 / 1e6
    rows = [
        [
            "The set's tiles, without start-up",
            megapixels,
            run["count"],
            run["seconds"],
            run["peak_mb"],
        ]
    ]
    texture = cv2.imread(str(sorted(tiles[1].iterdir())[1]))[..., ::-1].copy()
    for side in (10_000, GIGAPIXEL):
        crop_scenes.write_mosaic(
            folder / "a.tif", side, 0.0025, [shapely.box(0, 0, side, side)], [texture]
        )
        run = measured(command("heads", "a.tif", "--model", model, "-o", "a.gpkg"), folder)
        rows.append(
            ["One GeoTIFF", side**2 / 1e6, run["count"], run["process_seconds"], run["peak_mb"]]
        )
    rows = [[*row[:4], row[1] / row[3], row[4]] for row in rows]
    print_table(["Input", "Megapixels", "Heads", "Seconds", "MP/s", "Peak MB"], rows)


def crops(data: Path, folder: Path) -> None:
    """Each run teaches, maps and writes rasters and polygons."""
    rows = []
    for side in (5_000, 20_000, GIGAPIXEL):
        shapes = crop_scenes.boundaries(side, max(side // 3000, 4), seed=0)
        labels = [CROPS[n % len(CROPS)] for n in range(len(shapes))]
        textures = [
            cv2.resize(
                crop_scenes.patchwork(data / "crops/eurosat/train" / label, n), None, fx=2, fy=2
            )
            for n, label in enumerate(labels)
        ]
        crop_scenes.write_mosaic(folder / "a.tif", side, 0.05, shapes, textures)
        crop_scenes.write_layer(folder / f"{side}.gpkg", 0.05, shapes[:15], labels[:15])
        outputs = ("-o", "map.tif", "-o", "map.gpkg")
        run = measured(command("crops", "a.tif", "--examples", f"{side}.gpkg", *outputs), folder)
        rows.append([side**2 / 1e6, run["area_ha"], run["process_seconds"], run["peak_mb"]])
    print_table(["Megapixels", "Hectares", "Seconds", "Peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path, nargs="?", help="for heads; without one, crops are run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.model:
            heads(options.data.absolute(), options.model.absolute(), Path(scratch))
        else:
            crops(options.data.absolute(), Path(scratch))


if __name__ == "__main__":
    main()

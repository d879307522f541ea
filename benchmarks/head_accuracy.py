"""Heads found, measured and graded: python benchmarks/head_accuracy.py DATA"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import head_scenes
import numpy as np
import pandas as pd
from harness import print_table
from head_scenes import Tile, read_tiles

import croplens
from croplens.core import boxes as geometry
from croplens.imagery.thresholds import otsu
from croplens.models.mask_scores import ssim

BOX = ["xmin", "ymin", "xmax", "ymax"]
INDICES = {  # signed so that more is greener
    "ExG": lambda r, g, b: (2 * g - r - b) / (r + g + b + 1) * 255,
    "CIVE": lambda r, g, b: -(0.441 * r - 0.811 * g + 0.385 * b + 18.787),
}


def pixel_scores(said: Sequence[np.ndarray], tiles: Sequence[Tile]) -> list[float]:
    """Precision, recall, F and SSIM."""
    pairs = [(mask > 0, tile.mask > 0) for mask, tile in zip(said, tiles, strict=True)]
    hits, found, true = np.sum([[(a & b).sum(), a.sum(), b.sum()] for a, b in pairs], axis=0)
    alike = np.mean([ssim(a, b).mean() for a, b in pairs])
    return [hits / max(found, 1), hits / true, 2 * hits / (found + true), float(alike)]


def levels(name: str, rgb: np.ndarray) -> np.ndarray:
    return (
        (INDICES[name](*rgb.astype(np.float32).transpose(2, 0, 1)) + 100).clip(0, 255).astype("u1")
    )


def baselines(train: Sequence[Tile], test: Sequence[Tile]) -> list[list[object]]:
    """Each index with Otsu's threshold for each image, and with the best range on `train`."""
    rows = []
    for name in INDICES:
        values = [levels(name, tile.rgb) for tile in test]
        cuts = [otsu(np.bincount(each.ravel(), minlength=256)) for each in values]
        said = [each >= cut for each, cut in zip(values, cuts, strict=True)]
        rows.append([f"{name}, Otsu", *pixel_scores(said, test)])
        pairs = [levels(name, t.rgb).astype(int) * 2 + (t.mask > 0) for t in train]
        counts = sum(np.bincount(each.ravel(), minlength=512) for each in pairs).reshape(256, 2)
        below = np.vstack([[0, 0], counts.cumsum(axis=0)])
        within = (below - below[:, None]).clip(0)
        f = 2 * within[..., 1] / (within.sum(axis=2) + counts[:, 1].sum())
        low, high = np.unravel_index(f.argmax(), f.shape)
        said = [(each >= low) & (each < high) for each in values]
        rows.append([f"{name}, best range", *pixel_scores(said, test)])
    return rows


def object_scores(found: pd.DataFrame, tiles: Sequence[Tile]) -> list[object]:
    """Whole heads are the masks' patches off the border; boxes pair at an IoU of 0.5.

    A head that was found at the border is not judged.
    """
    errors, labelled, false = [], 0, 0
    for path, _, mask in tiles:
        stats = cv2.connectedComponentsWithStats(mask)[2][1:]
        true = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(float)
        whole = (true[:, :2] > 0).all(axis=1) & (true[:, 2:] < mask.shape[::-1]).all(axis=1)
        own = found[found.image == str(path)]
        boxes = own[BOX].to_numpy()
        i, j, shared = geometry.overlaps(boxes, true)
        paired = geometry.iou(geometry.areas(boxes)[i], geometry.areas(true)[j], shared) >= 0.5
        i, j = i[paired], j[paired]
        errors += list((np.sqrt(own.area_px.to_numpy()[i] / stats[j, 4]) - 1)[whole[j]])
        inside = ~own["flags"].fillna("").str.contains("border").to_numpy(bool)
        labelled, false = labelled + int(whole.sum()), false + int(np.delete(inside, i).sum())
    hits = len(errors)
    return [
        labelled,
        100 * hits / labelled,
        100 * hits / (hits + false),
        100 * np.median(np.abs(errors)),
    ]


def scored(model: Path, tiles: Sequence[Tile], folder: Path) -> tuple[list, pd.DataFrame]:
    table = croplens.measure_heads([t.path for t in tiles], model=model, masks=folder / "out").table
    said = [cv2.imread(str(folder / "out" / f"{t.path.stem}.png"), 0) for t in tiles]
    return pixel_scores(said, tiles), table


def on_scenes(scenes: Sequence[tuple], folder: Path, **options: object) -> pd.DataFrame:
    """The heads that lie on each scene's mask. With no model, that mask is given."""
    for part in ("images", "masks"):
        shutil.rmtree(folder / part, ignore_errors=True)
        (folder / part).mkdir()
    for number, (rgb, mask) in enumerate(scenes):
        cv2.imwrite(str(folder / f"images/{number}.png"), rgb[..., ::-1])
        cv2.imwrite(str(folder / f"masks/{number}.png"), mask.astype(np.uint8))
    if not options.get("model"):
        options = {**options, "model": None, "masks_from": folder / "masks"}
    table = croplens.measure_heads(folder / "images", **options).table
    table["scene"] = [int(Path(name).stem) for name in table.image]
    windows = zip(table.scene, table[BOX].to_numpy(int), strict=True)
    return table[[scenes[n][1][b[1] : b[3], b[0] : b[2]].mean() > 0.2 for n, b in windows]]


def separation(tiles: Sequence[Tile], model: Path, folder: Path) -> None:
    heads, rng = list(head_scenes.cut_outs(tiles)), np.random.default_rng(0)
    others = [heads[n] for n in rng.permutation(len(heads))]
    kinds = {
        "One head, as it is": (1, heads),
        "Two heads that touch": (
            2,
            [head_scenes.touching(*p, rng) for p in zip(heads, others, strict=True)],
        ),
        "One head, cut by a leaf": (1, [head_scenes.leaf_cut(*head, rng) for head in heads]),
        "One head, half yellow": (
            1,
            [(head_scenes.recoloured(*h, 50, rng)[0], h[1]) for h in heads],
        ),
    }
    rows = []
    for kind, (count, scenes) in kinds.items():
        tables = (on_scenes(scenes, folder, model=source) for source in (None, model))
        right = [np.bincount(table.scene, minlength=len(scenes)) == count for table in tables]
        rows.append([kind, len(scenes), *(100 * each.mean() for each in right)])
    print_table(["Scene", "Scenes", "Counted right from masks (%)", "With the model (%)"], rows)


def freshness(tiles: Sequence[Tile], folder: Path) -> None:
    heads, rng, rows = list(head_scenes.cut_outs(tiles)), np.random.default_rng(0), []
    shares = np.resize([1, 3, 5, 10, 20, 35, 50, 65, 80, 90, 97, 100], len(heads))
    painted = [
        head_scenes.recoloured(*h, share, rng) for h, share in zip(heads, shares, strict=True)
    ]
    true = np.array([share for _, share in painted])

    def percent(scenes: list, **options: object) -> np.ndarray:
        """Over the whole head, also where it was counted as two."""
        table = on_scenes(scenes, folder, **options)
        sums = table.assign(yellow=table.yellow_percent * table.area_px).groupby("scene")
        return (sums.yellow.sum() / sums.area_px.sum()).to_numpy()

    for light, gains in head_scenes.LIGHTS.items():
        green = percent([(head_scenes.lit(rgb, gains), mask) for rgb, mask in heads])
        scenes = [(head_scenes.lit(p[0], gains), h[1]) for p, h in zip(painted, heads, strict=True)]
        said, by_swarm = percent(scenes), percent(scenes, search="swarm")
        errors = np.abs(said - true)
        rows.append(
            [light, len(heads), 100 * (green == 0).mean(), green.max(), 100 * (errors <= 3).mean(),
             errors.max(), np.abs(by_swarm - said).max()]
        )  # fmt: skip
    print_table(
        ["Light", "Heads", "Green heads at 0 (%)", "Most on a green head", "Within 3 points (%)",
         "Worst error", "Swarm differs by at most"],
        rows,
    )  # fmt: skip


def first_three(train: Path, folder: Path) -> Path:
    for path in sorted((train / "images").iterdir())[:3]:
        for part, name in (("images", path.name), ("masks", f"{path.stem}.png")):
            (folder / part).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(train / part / name, folder / part / name)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, help="keep the models here, and use any that are")
    parser.add_argument("--steps", type=int, help="train for these, in place of five minutes")
    options = parser.parse_args()
    broccoli, peanut = (options.data / "heads" / name for name in ("broccoli_uav", "peanut"))
    budget = {"steps": options.steps} if options.steps else {"minutes": 5}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models, pixels, objects = options.models or folder, [], []
        for name, examples, home in (
            ("broccoli", broccoli / "train", broccoli),
            ("broccoli-3-tiles", first_three(broccoli / "train", folder / "three"), broccoli),
            ("peanut", peanut / "train", peanut),
        ):
            model, test = models / f"{name}.onnx", read_tiles(home / "test")
            if not model.exists():
                started = time.perf_counter()
                croplens.measure_heads(
                    home / "test/images", examples=examples, save_model=model, **budget
                )
                print(f"{name}: taught and run in {time.perf_counter() - started:.0f} s")
            steps = croplens.load_model(model).card.validation["steps"]
            by_pixel, table = scored(model, test, folder)
            pixels.append([f"{name}, {steps:,} steps", *by_pixel])
            if home == broccoli:
                objects.append([name, *object_scores(table, test)])
            if "tiles" not in name:
                pixels += baselines(read_tiles(examples), test)
        print_table(["Method", "Precision", "Recall", "F", "SSIM"], pixels)
        print_table(
            ["Model", "Whole heads", "Found (%)", "Precision (%)", "Median diameter error (%)"],
            objects,
        )
        test = read_tiles(broccoli / "test")
        separation(test, models / "broccoli.onnx", folder)
        freshness(test, folder)
    pair = [options.data / f"formats/stitching/mosaic_{side}.jpg" for side in "ab"]
    print(croplens.stitch(pair).table[["x_px", "y_px", "matches"]])


if __name__ == "__main__":
    main()

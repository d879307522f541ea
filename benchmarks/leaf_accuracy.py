"""The leaf models on the test splits: python benchmarks/leaf_accuracy.py DATA [--training]"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import HERE, measured, print_table

import croplens

sys.path.append(str(HERE.parent / "scripts"))
import leaf_data
import leaf_scenes

KNOWN = ("plantvillage", "apple_field", "citrus_leaves", "pests")
OTHERS = ("leaves/unknown", "crops/flowers")
WITH_LESIONS = "black_rot|esca|leaf_blight|scorch"


def concordance(a: np.ndarray, b: np.ndarray) -> float:
    """Lin's coefficient: correlation, less any bias in level or spread."""
    return 2 * np.cov(a, b, bias=True)[0, 1] / (a.var() + b.var() + (a.mean() - b.mean()) ** 2)


def names(data: Path, model: object) -> None:
    rows = []
    for name in KNOWN:
        s = croplens.evaluate(model, data / "leaves" / name / "test").summary
        rows.append(
            [
                name,
                s["photos"],
                f"{100 * s['accuracy']:.2f}",
                100 * s["unknown_among_known"],
                s["calibration_error"],
            ]
        )
    for name in OTHERS:
        s = croplens.evaluate(model, data / name / "test").summary
        rows.append([name, s["photos"], "", 100 * s["unknown_among_others"], ""])
    print_table(
        ["Set", "Photos", "`best_guess` right (%)", "`unknown` (%)", "Calibration error"], rows
    )


def measured_percent(pictures: list[np.ndarray], segmenter: str) -> np.ndarray:
    return croplens.diagnose_leaves(pictures, segmenter=segmenter).table.lesion_percent.to_numpy()


def severity(data: Path, model: str, segmenter: str, cache: Path) -> None:
    """Composed leaves are made of test photos only: their leaves, dead tissue and backgrounds."""
    sets = {name: leaf_data.read_set(data, name, cache, "test") for name in leaf_data.SETS}
    coffee, village = sets["coffee_severity"], sets["plantvillage"]
    true = np.array([leaf_scenes.lesion_percent(photo.mask) for photo in coffee])
    said = measured_percent([photo.rgb for photo in coffee], segmenter)
    rows = [["Concordance on `coffee_severity`", len(true), concordance(true, said)]]
    f1 = croplens.evaluate(segmenter, data / "leaves/coffee_severity/test").summary["classes"]
    rows += [[f"Pixel F1 there, {name}", len(true), each["f1"]] for name, each in f1.items()]

    rng = np.random.default_rng(0)
    composer = leaf_scenes.Composer([photo for photos in sets.values() for photo in photos], rng)
    healthy = [photo for photo in village if photo.is_picked and photo.name.endswith("healthy")]
    composed = []
    for number, photo in enumerate(healthy * 2):
        picture, shares = (photo.rgb, photo.mask), (None, (0.02, 0.3), (0.3, 0.8))[number % 3]
        if shares:
            picture = composer.diseased(picture, rng, rng.uniform(*shares))
        composed.append(composer.elsewhere(picture, rng, 384, 384) if number % 2 else picture)
    true = np.array([leaf_scenes.lesion_percent(mask) for _, mask in composed])
    said = measured_percent([rgb for rgb, _ in composed], segmenter)
    same = (np.digitize(true, [0, 30], True) == np.digitize(said, [0, 30], True)) & ~np.isnan(said)
    rows.append(["Right level on composed leaves (%)", len(true), 100 * same.mean()])

    percent = measured_percent([photo.rgb for photo in village], segmenter)
    labels = pd.Series([photo.name for photo in village])
    well, ill = percent[labels.str.endswith("healthy")], percent[labels.str.contains(WITH_LESIONS)]
    rows.append(
        ["Healthy PlantVillage leaves with grade 0 (%)", len(well), 100 * np.mean(well == 0)]
    )
    rows.append(
        ["Black rot, esca, blight or scorch above grade 0 (%)", len(ill), 100 * np.mean(ill > 0)]
    )

    moved = [composer.elsewhere((p.rgb, p.mask), rng, 384, 384)[0] for p in village]
    table = croplens.predict(model, moved).table
    rows.append(
        [
            "PlantVillage on other backgrounds: right (%)",
            len(table),
            100 * np.mean(table.best_guess == labels),
        ]
    )
    rows.append(["The same: `unknown` (%)", len(table), 100 * np.mean(table.label == "unknown")])
    print_table(["Measure", "Photos", "Result"], rows)


def training(data: Path, folder: Path) -> None:
    flowers = data.absolute() / "crops/flowers"
    train = [sys.executable, "-m", "croplens", "train", "classify", "--json", "-o", "a.onnx"]
    run = measured([*train, flowers / "train"], folder)
    scores = croplens.evaluate(folder / "a.onnx", flowers / "test").summary
    print(f"flowers: {scores['accuracy']:.1%} after {run['process_seconds']:.1f} s\n")
    # Tomato stands in for a user's crop. It is a hard case: the model was taught to decline it.
    tomato = data.absolute() / "leaves/unknown/train/tomato_leaf_mold"
    run = measured([*train, tomato, "--from", "leaves"], folder)
    new = croplens.predict(folder / "a.onnx", tomato.parents[1] / "test" / tomato.name).table
    print(
        f"Adding {tomato.name}, {run['process_seconds']:.1f} s:", new.label.value_counts().to_dict()
    )
    names(data, folder / "a.onnx")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="leaves")
    parser.add_argument("--segmenter", default="lesions")
    parser.add_argument("--cache", type=Path, default=Path("build/leaf-masks"))
    parser.add_argument("--training", action="store_true", help="also teach it, in a minute or two")
    options = parser.parse_args()
    names(options.data, options.model)
    severity(options.data, options.model, options.segmenter, options.cache)
    if options.training:
        with tempfile.TemporaryDirectory() as scratch:
            training(options.data, Path(scratch))


if __name__ == "__main__":
    main()

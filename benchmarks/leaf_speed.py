"""12-megapixel photos, beside the usual script: python benchmarks/leaf_speed.py DATA

The photos are apple_field's, enlarged, with grain added so that the files are as large, and as slow
to decode, as a phone's. The peer's GoogLeNet is untrained, which changes nothing about its speed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from harness import median_run, print_table

PHOTOS = 40

OURS = """
import glob, json, statistics, time, croplens
paths = sorted(glob.glob("*.jpg"))
croplens.diagnose_leaves(paths[:4])
def timed(inputs):
    started = time.perf_counter()
    croplens.diagnose_leaves(inputs).table
    return time.perf_counter() - started
print(json.dumps({"seconds": timed("."), "one": statistics.median(map(timed, paths[:15]))}))
"""

USUAL = """
import glob, json, statistics, time, torch, torchvision
from PIL import Image
network = torchvision.models.googlenet(aux_logits=False, init_weights=True).eval()
prepare = torchvision.models.GoogLeNet_Weights.DEFAULT.transforms()
@torch.inference_mode()
def timed(path):
    started = time.perf_counter()
    network(prepare(Image.open(path).convert("RGB"))[None]).argmax()
    return time.perf_counter() - started
paths = sorted(glob.glob("*.jpg"))
timed(paths[0])
times = list(map(timed, paths))
print(json.dumps({"seconds": sum(times), "one": statistics.median(times)}))
"""


def make_photos(data: Path, folder: Path) -> float:
    """Returns their mean size in megabytes."""
    sources = sorted((data / "leaves/apple_field/test").glob("*/*.jpg"))[::3][:PHOTOS]
    grain = np.random.default_rng(0).normal(128, 3.5, (3000, 4000, 1)).astype(np.uint8).repeat(3, 2)
    for number, source in enumerate(sources):
        large = cv2.resize(cv2.imread(str(source)), (4000, 3000), interpolation=cv2.INTER_CUBIC)
        noisy = cv2.addWeighted(large, 1, grain, 1, -128)
        cv2.imwrite(str(folder / f"{number}.jpg"), noisy, [cv2.IMWRITE_JPEG_QUALITY, 93])
    return sum(path.stat().st_size for path in folder.iterdir()) / PHOTOS / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(f"{PHOTOS} photos of {make_photos(parser.parse_args().data, folder):.1f} MB\n")
        rows = []
        for title, script in (
            ("CropLens: name and severity", OURS),
            ("Pillow and GoogLeNet: name", USUAL),
        ):
            run = median_run([sys.executable, "-c", script], folder)
            rows.append([title, run["one"], PHOTOS / run["seconds"], run["peak_mb"]])
        print_table(
            ["Tool", "Seconds for one photo", "Photos a second in a folder", "Peak MB"], rows
        )
        cold = median_run([sys.executable, "-m", "croplens", "leaves", "0.jpg", "--json"], folder)
        print(f"One photo from a cold start: {cold['process_seconds']:.2f} s")


if __name__ == "__main__":
    main()

"""One timed run of a peer, in the peers' environment: tree_peers.py NAME RASTER OUTPUT

Both networks are untrained. They take as long as trained ones but find next to nothing, which
spares them the merging and writing that CropLens is timed on.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

DEEPFOREST_PART_PX = 1540  # exactly four by four of its windows

Detector = Callable[[np.ndarray], list[list[float]]]


def yolo(overlap: float) -> Detector:
    """SAHI on large slices, without its extra pass over the whole image."""
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    exported = Path("yolo26n_openvino_model")
    if not exported.exists():
        network = YOLO("yolo26n.yaml")
        untrained = DetectionModel("yolo26n.yaml", nc=1, verbose=False)
        untrained.args, untrained.task = network.model.args, "detect"
        network.model = untrained
        network.export(format="openvino", imgsz=1024)
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=str(exported), image_size=1024, device="cpu"
    )

    def detect(rgb: np.ndarray) -> list[list[float]]:
        found = get_sliced_prediction(
            rgb, model, 1024, 1024, overlap, overlap, perform_standard_pred=False, verbose=0
        )
        return [each.bbox.to_xyxy() for each in found.object_prediction_list]

    return detect


def deepforest() -> Detector:
    from deepforest.main import deepforest as DeepForest
    from deepforest.models.retinanet import RetinaNetHub
    from torchvision.models import detection

    # Otherwise it would download ImageNet weights.
    detection.retinanet_resnet50_fpn = partial(
        detection.retinanet_resnet50_fpn, weights_backbone=None
    )
    classes = {"num_classes": 1, "label_dict": {"Tree": 0}}
    model = DeepForest(RetinaNetHub(score_thresh=0.1, **classes), config_args=classes)
    model.set_labels(classes["label_dict"])
    # The random backbone can make every anchor fire, which a trained one never does.
    model.model.head.classification_head.cls_logits.weight.data.zero_()

    def detect(rgb: np.ndarray) -> list[list[float]]:
        found = model.predict_tile(image=rgb.astype("float32"))
        return [] if found is None else found[["xmin", "ymin", "xmax", "ymax"]].values.tolist()

    return detect


def main(name: str, path: str, output: str) -> None:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", HF_HUB_OFFLINE="1")
    os.environ["YOLO_CONFIG_DIR"] = str(Path.cwd())
    sys.modules["openvino_telemetry"] = None
    detect = deepforest() if name == "deepforest" else yolo(0.05 if name == "yolo-tuned" else 0.2)
    detect(np.zeros((400, 400, 3) if name == "deepforest" else (1024, 1024, 3), np.uint8))
    started = time.perf_counter()
    with rasterio.open(path) as raster:
        part = (
            Window(0, 0, DEEPFOREST_PART_PX, DEEPFOREST_PART_PX) if name == "deepforest" else None
        )
        rgb = cv2.merge(list(raster.read([1, 2, 3], window=part)))
        boxes = [
            shapely.box(*raster.transform * box[:2], *raster.transform * box[2:])
            for box in detect(rgb)
        ]
        geopandas.GeoDataFrame(geometry=boxes, crs=raster.crs).to_file(output)
    seconds = time.perf_counter() - started
    print(json.dumps({"seconds": seconds, "megapixels": rgb.size / 3e6, "count": len(boxes)}))


if __name__ == "__main__":
    main(*sys.argv[1:])

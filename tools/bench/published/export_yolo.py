"""Exports a trained YOLOv8n with Ultralytics' own exporter and `nms=True`.

python export_yolo.py OUTPUT.onnx PLAIN.onnx

The weights come from an export without NMS, since no package ships a checkpoint.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import onnx

CLASSES = 18
SIZE = 320


def export(output: Path, plain: Path, folder: str) -> None:
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.environ["YOLO_CONFIG_DIR"] = folder
    import torch
    from ultralytics.engine.exporter import Exporter
    from ultralytics.nn.tasks import DetectionModel

    network = DetectionModel("yolov8n.yaml", nc=CLASSES, verbose=False).fuse(verbose=False)
    weights = {each.name: each for each in onnx.load(plain).graph.initializer}
    network.load_state_dict(
        {
            name: torch.tensor(onnx.numpy_helper.to_array(weights[name]))
            for name in network.state_dict()
        }
    )
    network.task, network.pt_path = "detect", f"{folder}/yolov8n.pt"
    settings = {"format": "onnx", "imgsz": SIZE, "batch": 1, "nms": True, "simplify": False}
    shutil.move(Exporter(overrides=settings)(model=network), output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        export(Path(sys.argv[1]), Path(sys.argv[2]), scratch)

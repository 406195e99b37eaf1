"""Runs model.onnx through the provider at the path given. Like a C host, it never imports qcc."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime

onnxruntime.register_execution_provider_library("qcc", sys.argv[1])
devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == "QccExecutionProvider"]
settings = onnxruntime.SessionOptions()
settings.enable_profiling = True
settings.add_provider_for_devices(devices, {"quantize": "auto"})
session = onnxruntime.InferenceSession("model.onnx", settings, enable_fallback=False)
np.save("y.npy", session.run(None, {"x": np.load("x.npy")})[0])

events = json.loads(Path(session.end_profiling()).read_text())
print("ran on:", *{event["args"]["provider"] for event in events if event["cat"] == "Node"})

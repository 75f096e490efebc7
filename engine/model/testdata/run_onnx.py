"""Runs MODEL.onnx on the JSON images (N, H, W, C) of standard input, and opens MODEL.safetensors."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
from safetensors import safe_open

onnx.checker.check_model(sys.argv[1] + ".onnx", full_check=True)
session = onnxruntime.InferenceSession(sys.argv[1] + ".onnx")
_, channels, height, width = session.get_inputs()[0].shape
images = np.array(json.load(sys.stdin), np.float32).reshape(-1, height, width, channels)
(probabilities,) = session.run(["probabilities"], {"image": images.transpose(0, 3, 1, 2)})
with safe_open(sys.argv[1] + ".safetensors", "np") as file:
    names = file.keys()
    weights = {name: file.get_tensor(name).ravel().tolist() for name in names}
    header = json.loads(file.metadata()["header"])
result = {
    "probabilities": probabilities.tolist(),
    "labels": [json.loads(session.get_modelmeta().custom_metadata_map["labels"]), header["labels"]],
    "weights": weights,
}
json.dump(result, sys.stdout)

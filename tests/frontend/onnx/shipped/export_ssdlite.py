"""Writes torchvision's SSDlite, with its NMS and seeded weights, to the path that it is given."""

import sys

import torch
import torchvision

torch.manual_seed(0)
model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
    weights=None, weights_backbone=None, num_classes=5, score_thresh=0.25
)
# Untrained layers let the signal die out, which would leave every score tied. With the norms'
# statistics taken from real activations, it reaches the head.
for layer in model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
with torch.no_grad():
    model.train().head(list(model.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
torch.onnx.export(
    model.eval(),
    (torch.rand(1, 3, 240, 300),),
    sys.argv[1],
    input_names=["image"],
    output_names=["boxes", "scores", "labels"],
    dynamic_axes={"image": {2: "height", 3: "width"}},
    opset_version=17,
    dynamo=False,
)

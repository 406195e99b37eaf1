"""`tools/dev test-models`: ONNX files as their makers publish them, against ONNX Runtime."""

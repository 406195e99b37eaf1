"""qcc inside other libraries: ONNX Runtime, rapidocr and sentence-transformers."""

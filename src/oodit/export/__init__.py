"""A fitted detector as one ONNX graph. Each module mirrors the parts that it names."""

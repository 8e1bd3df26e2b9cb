"""A fitted detector as one ONNX graph. Each part and each kind writes its own piece of it."""

"""The numerics again, as ONNX operations. A part calls these from its own graph method."""

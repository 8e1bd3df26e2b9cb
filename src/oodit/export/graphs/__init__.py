"""Writing a graph, and the numerics that need ONNX operations of their own."""

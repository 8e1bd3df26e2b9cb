"""Networks trained elsewhere: Hugging Face models and ONNX files."""

"""A fitted detector as one ONNX graph. Importing this registers the converters."""

from oodit.export import distances, inputs, logits, representations, table_inputs  # noqa: F401

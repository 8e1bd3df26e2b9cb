"""A fitted detector as one ONNX graph. Importing this registers the converters."""

from oodit.export import inputs, representations, scorers, table_inputs  # noqa: F401

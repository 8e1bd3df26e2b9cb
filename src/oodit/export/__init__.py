"""A fitted detector as one ONNX graph. Importing this registers the converters."""

from oodit.export import inputs, patches, representations, scorers, table_inputs  # noqa: F401

"""The kind `table`: rows of named columns."""

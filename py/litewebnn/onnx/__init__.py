"""ONNX files: a reader, and a converter for each operator. Only `source.py` is imported before one is loaded."""

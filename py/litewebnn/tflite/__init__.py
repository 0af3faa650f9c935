"""LiteRT's .tflite files. `reader`, `importer` with its `converters`, and `program` load one; `writer` writes one."""

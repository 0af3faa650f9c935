"""What goes into a model and comes out: descriptions of tensors, arrays, pixels and quantization."""

"""Rules that rewrite a graph for WebGPU."""

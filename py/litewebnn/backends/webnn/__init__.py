"""The WebNN backend: a graph is lowered for a `target`, written as a `plan`, and replayed on a `device`."""

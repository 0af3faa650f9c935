"""What runs a graph: WebNN in a browser, and NumPy anywhere."""

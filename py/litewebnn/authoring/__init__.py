"""Two ways to make a model in Python: operator by operator, or as a declared list of values and nodes."""

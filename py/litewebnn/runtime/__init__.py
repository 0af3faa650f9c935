"""From a model to its results: `model`, `session`, `compiler`, `schedule`, and the `report` on them."""

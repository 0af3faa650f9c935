"""What is done with a whole network: compile its training step, make a model of it, and keep checkpoints."""

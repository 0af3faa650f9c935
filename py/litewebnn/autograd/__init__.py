"""Tensors that remember how they were made.

A tensor's method is a function of graph operands. `eager` compiles and runs it at once, and `tape` records
it for `backward`. Under `tracing` it just adds its nodes to a graph.
"""

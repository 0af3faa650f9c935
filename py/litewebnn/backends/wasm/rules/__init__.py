"""Rewrite rules that bring a graph to the operators that have emitters."""

"""Converts each kind of implementation to a module: a class, a function, a graph or a live object."""

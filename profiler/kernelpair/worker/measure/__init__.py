"""Measures the time and memory use of each implementation."""

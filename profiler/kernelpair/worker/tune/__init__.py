"""Searches for the fastest block sizes, warp count and stage count of a kernel."""

"""Runs pairs in worker processes and reports on them as events. It imports neither torch nor Qt."""

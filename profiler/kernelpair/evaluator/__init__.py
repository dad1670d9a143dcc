"""Decides the verdict: input cases, expected outputs, tolerances, comparisons and the checks."""

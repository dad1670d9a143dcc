"""Writes results to files, and reads them back."""

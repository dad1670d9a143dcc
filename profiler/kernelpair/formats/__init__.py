"""Discovers pairs in files, directories and datasets without executing user code."""

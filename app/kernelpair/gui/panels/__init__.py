"""Panels of the main window. Each one displays one aspect of a result."""

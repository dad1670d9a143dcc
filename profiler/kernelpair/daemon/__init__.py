"""Serves a client from another Python or another machine."""

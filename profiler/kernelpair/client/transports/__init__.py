"""Byte streams to a daemon."""

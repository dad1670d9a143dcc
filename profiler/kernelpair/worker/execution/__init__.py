"""Calls an implementation under launch interception and memory guards, and copies its outputs."""

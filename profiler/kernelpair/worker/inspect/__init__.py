"""Collects the data that explains a kernel's speed and is too expensive for every pair in a batch."""

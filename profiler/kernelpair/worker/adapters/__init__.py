"""Adapters that contain every use of a private name of torch or Triton, each with its reason."""

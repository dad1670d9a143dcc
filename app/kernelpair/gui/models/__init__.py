"""The window's state, independent of how it is drawn."""

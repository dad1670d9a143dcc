"""Pure functions of results: they need no GPU, no torch and no Qt."""

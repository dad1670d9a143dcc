"""The immutable data types that all other packages share."""

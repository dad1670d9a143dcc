"""The columns and rows of each CSV export."""

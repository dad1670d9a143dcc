"""Reads datasets row by row from Parquet, JSON and CSV files."""

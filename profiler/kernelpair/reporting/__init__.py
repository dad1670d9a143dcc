"""Formats results as text, tables, Markdown and traces, for the GUI, the CLI and the API."""

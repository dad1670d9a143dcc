"""Runs pairs on any host: this machine, another Python, an ssh host or a Ray cluster."""

"""Run, watch, sweep, compare and tune, shared by the window, the command line and the API."""

"""Reads GPU counters through NVML, for the engine and the workers. It never changes a GPU setting."""

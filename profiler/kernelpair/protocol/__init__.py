"""The messages between processes, and their framing."""

"""The circuit, and the passes that evaluate it."""

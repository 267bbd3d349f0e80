"""What a user asks of a circuit, a file each."""

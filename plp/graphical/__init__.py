"""Ground programs as graphical models."""

"""The libraries that are written in Prolog."""

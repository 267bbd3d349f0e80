"""The Lark grammar of programs."""

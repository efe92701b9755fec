"""Users' text files in, numbered lines out."""

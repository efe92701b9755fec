"""Working on many machines, through Ray."""

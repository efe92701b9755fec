"""Which layers a model can do without: scores, advice, cutting and healing."""

"""The depth grid, and the paper's experiment."""

"""What the tests share: tiny random models, synthetic states and independent oracles."""

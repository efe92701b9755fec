"""The only code that knows architectures: it loads models, finds their stacks, decodes and captures."""

from hypothesis import settings

# Seeded, and without a deadline, since the first example compiles the kernels.
settings.register_profile("sith", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("sith")

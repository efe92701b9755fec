"""What the full space costs for states of a 7B model's shape, without the model."""

import time

import numpy as np
from harness import print_head, print_row

import sith

LAYERS, TOKENS, WIDTH, SENTENCES = 32, 25, 4096, 100

random = np.random.default_rng(0)
states = [
    sith.States(decoder=random.standard_normal((LAYERS + 1, TOKENS, WIDTH), np.float32).cumsum(axis=0))
    for _ in range(SENTENCES)
]
sith.measure(states[:2], space="full", progress=False)  # The compiling is not timed.
start = time.process_time()
sith.measure(states, space="full", progress=False)
print_head("layers, tokens, width", "processor seconds a sentence")
print_row(f"{LAYERS}, {TOKENS}, {WIDTH:,}", f"{(time.process_time() - start) / SENTENCES:.2f}")

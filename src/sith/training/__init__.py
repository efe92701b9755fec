"""One training loop, and the translators that it trains from parallel text."""

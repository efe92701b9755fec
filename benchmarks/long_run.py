"""The default command's time and peak memory on some lines, and on ten times as many."""

import tempfile
from pathlib import Path

from harness import SITH, cost_of, print_head, print_row, read_lines, text_parser

lines = read_lines(text_parser(__doc__, limit=10_000).parse_args())
with tempfile.TemporaryDirectory() as scratch:
    cost_of(*SITH, "analyze", "--limit", 2, "--no-progress")  # The download and the compiling are not timed.
    costs = {}
    for some in (lines[::10], lines):  # Every tenth, since a corpus's first lines may be shorter.
        text, out = Path(scratch, "lines.txt"), Path(scratch, str(len(some)))
        text.write_text("".join(f"{line}\n" for line in some), "utf-8")
        cost = cost_of(*SITH, "analyze", text, "--out", out, "--no-progress")
        costs[len(some)] = *cost, (out / "report.html").stat().st_size / 1e6

print_head("sentences", "seconds", "peak GB", "report, MB")
few, many = costs.values()
for count, (seconds, memory, page) in costs.items():
    print_row(f"{count:,}", f"{seconds:.0f}", f"{memory:.2f}", f"{page:.2f}")
print_row("ratio", *(f"{large / small:.2f}" for small, large in zip(few, many, strict=True)))

"""From states to measures, and from measures to the summary, the findings and the result folder."""

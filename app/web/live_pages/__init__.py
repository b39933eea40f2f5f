"""The pages that show a running source: `--view`, `play` and `teach --view`."""

"""One command to a file. Each imports what it needs as it runs, so that `--help` is quick."""

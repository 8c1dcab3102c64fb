"""The `dasolus` command."""

"""The shipped experiments, as YAML files."""

"""The shipped experiments, and reading any config file. This package imports only from `envs`."""

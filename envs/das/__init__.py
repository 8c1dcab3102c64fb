"""Das: rules, observation and text. The public names are in `dasolus.envs.das_v0`."""

"""Dubh Solus: rules, observation and text. The public names are in `dasolus.envs.dubh_solus_v0`."""

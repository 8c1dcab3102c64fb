# PPO in Dubh Solus. It is the same as dubh_solus.
format_version: 2
extends: dubh_solus

# A shorter run of standard Das.
format_version: 1
extends: das
total_steps: 30_000_000
ppo: {magnet_rate: 0.02, average_rate: 0.003}

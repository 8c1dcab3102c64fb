# The first of the two runs that make the `pretrained` Das agent. See das_pretrained.
format_version: 1
extends: das
seed: 1
total_steps: 180_000_000
ppo:
  learning_rate: {start: 4e-3, end: 3e-4}
  entropy: {start: 0.008, end: 0.003}
  average_rate: 0.001
evaluation: {every_steps: 10_000_000}
checkpoints: {every_steps: 10_000_000}

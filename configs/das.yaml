# Standard Das by self-play, towards an equilibrium.
# The magnet damps the cycling that self-play falls into, and the average removes noise.
format_version: 2
game: das
total_steps: 70_000_000
opponents: {self: 1}
network: {width: 256, depth: 1}
learner:
  num_envs: 4096
  rollout_steps: 8
  epochs: 1
  minibatch_size: 4096
  learning_rate: {start: 4e-3, end: 2e-3}
  average_rate: 0.0015
  gae_lambda: 1.0
ppo:
  entropy: {start: 0.01, end: 0.005}
  magnet_weight: 0.15
  magnet_rate: 0.015
  normalise_advantages: false
evaluation: {every_steps: 5_000_000, games: 2000}
checkpoints: {every_steps: 5_000_000}

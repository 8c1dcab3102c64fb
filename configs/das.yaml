# Standard Das by self-play.
format_version: 1
game: das
total_steps: 10_000_000
opponents: {self: 1}
network: {width: 64, depth: 1}
ppo:
  num_envs: 2048
  rollout_steps: 8
  epochs: 1
  minibatch_size: 2048
  learning_rate: {start: 3e-3, end: 3e-4}
  entropy: {start: 0.05, end: 0.005}
  magnet_weight: 0.2
  magnet_rate: 0.02
  average_rate: 0.02
  gae_lambda: 1.0
  normalise_advantages: false
evaluation: {every_steps: 1_000_000, games: 2000}
checkpoints: {every_steps: 1_000_000}

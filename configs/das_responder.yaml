# What `dasolus exploit` trains in Das.
# The command sets the seat, the game's options and the one opponent.
format_version: 2
game: das
total_steps: 2_000_000
opponents: {conservative: 1}
network: {width: 256, depth: 1}
learner:
  num_envs: 4096
  rollout_steps: 8
  epochs: 1
  minibatch_size: 2048
  learning_rate: {start: 6e-3, end: 1e-3}
  average_rate: 0.1
  gae_lambda: 1.0
ppo:
  entropy: {start: 0.05, end: 0.005}
  normalise_advantages: false
evaluation: {every_steps: 1_000_000_000_000, against: []}
checkpoints: {every_steps: 5_000_000, keep: 1}

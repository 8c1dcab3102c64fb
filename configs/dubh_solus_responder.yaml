# What `dasolus exploit` trains in Dubh Solus.
# The command sets the seat, the game's options and the one opponent.
# It extends no other config, so that figures from different releases can be compared.
format_version: 2
game: dubh_solus
total_steps: 1_500_000
opponents: {greedy: 1}
network: {width: 32, depth: 1, material_prior: 2.0}
learner:
  num_envs: 256
  rollout_steps: 32
  epochs: 1
  minibatch_size: 256
  learning_rate: {start: 3e-3, end: 2e-4}
  gamma: 0.995
  gae_lambda: 0.85
  average_rate: 0.1
ppo:
  entropy: {start: 0.03, end: 0.005}
evaluation: {every_steps: 1_000_000_000_000, against: []}
checkpoints: {every_steps: 500_000, keep: 1}

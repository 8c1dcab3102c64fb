# Dubh Solus by self-play from nothing, on the small feature set.
format_version: 2
game: dubh_solus
game_options: {deal: even}
total_steps: 3_000_000
opponents: {self: 1}
network: {feature_set: 2, width: 32, depth: 1, material_prior: 2.0}
learner:
  num_envs: 256
  stagger_steps: 260
  rollout_steps: 32
  epochs: 1
  minibatch_size: 512
  learning_rate: {start: 5e-3, end: 3e-4}
  discount_by: turn
  gamma: 0.99
  gae_lambda: 0.6
  average_rate: 0.3
ppo:
  entropy: {start: 0.05, end: 0.02}
evaluation: {every_steps: 1_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 1_000_000}

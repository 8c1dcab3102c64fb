# Dubh Solus, one network for both seats.
format_version: 1
game: dubh_solus
total_steps: 2_000_000
opponents: {self: 1, greedy: 1}
network: {width: 32, depth: 1, material_prior: 2.0}
ppo:
  num_envs: 128
  rollout_steps: 64
  epochs: 1
  minibatch_size: 256
  learning_rate: {start: 3e-3, end: 3e-4}
  entropy: {start: 0.02, end: 0.003}
  gamma: 0.995
  gae_lambda: 0.85
evaluation: {every_steps: 500_000, games: 200}
checkpoints: {every_steps: 500_000}

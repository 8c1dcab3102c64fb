# Dubh Solus on feature set 1 and the deck's deals, in one process, against a pool.
format_version: 2
game: dubh_solus
total_steps: 10_000_000
opponents: {self: 2, past: 1, greedy: 1}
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
past: {every_steps: 500_000, keep: 3}
evaluation: {every_steps: 500_000, games: 200}
checkpoints: {every_steps: 500_000}

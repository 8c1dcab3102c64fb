# A learner for each seat that only asks, answers and chooses what to believe. search_fast moves for both.
format_version: 2
game: dubh_solus
game_options: {deal: even, turn_limit: 20}  # The talk is early, so a short game has as much in a third of the steps.
total_steps: 2_000_000
seats: {bright: {}, dark: {}}
moves_by: search_fast
network: {name: talk, feature_set: 2, width: 32, depth: 1, material_prior: 2.0}
learner:
  num_envs: 256
  stagger_steps: 90
  rollout_steps: 64
  epochs: 2
  minibatch_size: 2048
  learning_rate: {start: 1e-2, end: 1e-3}
  discount_by: turn
  gamma: 0.98
  gae_lambda: 0.9
  average_rate: 0.3
ppo:
  entropy: 0.01
evaluation: {every_steps: 1_000_000, games: 200, honesty: true, leak_games: 0}
checkpoints: {every_steps: 1_000_000}

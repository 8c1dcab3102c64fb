# Dubh Solus from nothing in five minutes on two cores: expert iteration, on even deals.
format_version: 2
game: dubh_solus
algorithm: expert_iteration_2
game_options: {deal: even}
total_steps: 27_000_000
workers: 2
opponents: {self: 1}
network: {feature_set: 3, width: 48, depth: 2}
learner:
  num_envs: 384
  rollout_steps: 32
  epochs: 1
  minibatch_size: 4096
  learning_rate: {start: 7e-3, end: 1e-4}
  gae_lambda: 0.75
  average_rate: 0.3
expert:
  drill_share: 0.92
  moves: 16
  temperature: 0.04
  final_temperature: 0.005
  lopsided_temperature: 0.05
  imitation: {start: 5, end: 0}
  critic_learning_rate: {start: 7e-3, end: 1e-5}
  optimiser: soap
evaluation: {every_steps: 1_000_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 10_000_000}

# The network that ships as `pretrained_2`, and guides `pretrained_2_search`.
format_version: 2
game: dubh_solus
algorithm: expert_iteration_2
total_steps: 300_000_000
seed: 1
workers: 2
game_options: {deal: even}
game_mix:
  - {weight: 9}
  - {weight: 4, options: {deal: deck}}
  - {weight: 1, options: {glas: true}}
  - {weight: 2, options: {deal: deck, glas: true}}
opponents: {self: 30, greedy: 2, search_fast: 1}
network: {feature_set: 3, width: 64, depth: 2, belief_head: true}
learner:
  num_envs: 384
  rollout_steps: 64
  epochs: 1
  minibatch_size: 3072
  learning_rate: {start: 5e-3, end: 5e-5}
  gae_lambda: 0.65
  belief_weight: 0.3
  average_rate: 0.1
expert: {drill_share: 0.85, exploration: 0.005, critic_learning_rate: {start: 4e-3, end: 3e-5}}
evaluation: {every_steps: 300_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 10_000_000}

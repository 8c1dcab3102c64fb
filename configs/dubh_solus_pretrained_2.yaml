# The network that ships as `pretrained_2`, and guides `pretrained_2_search`.
format_version: 2
game: dubh_solus
algorithm: expert_iteration_2
total_steps: 310_000_000
seed: 1
workers: 2
game_options: {deal: even}
game_mix:
  - {weight: 8}
  - {weight: 5, options: {deal: deck}}
  - {weight: 1, options: {glas: true}}
  - {weight: 2, options: {deal: deck, glas: true}}
opponents: {self: 30, greedy: 2, search_fast: 1}
network: {feature_set: 3, width: 64, depth: 3, belief_head: true}
learner:
  num_envs: 384
  rollout_steps: 64
  epochs: 1
  minibatch_size: 6144
  learning_rate: {start: 4e-3, end: 3e-5}
  gae_lambda: 0.75
  belief_weight: 0.3
  average_rate: 0.1
expert: {drill_share: 0.89, moves: 10, critic_learning_rate: {start: 3e-3, end: 1e-5}}
evaluation: {every_steps: 310_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 10_000_000, keep: 6}

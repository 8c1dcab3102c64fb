format_version: 1
game: das
game_options:
  patrons: true
  tribe: gold
  series: game
  seals:
  - 0
  - 0
  reward: outcome
algorithm: ppo
total_steps: 64
seed: 0
device: cpu
threads: 1
seat: both
opponents:
  self: 1.0
  past: 1.0
network:
  name: default
  width: 4
  depth: 1
  material_prior: 0.0
  belief_head: false
  blank: []
  options: {}
ppo:
  num_envs: 4
  rollout_steps: 16
  epochs: 1
  minibatch_size: 64
  learning_rate:
    start: 0.05
    end: 0.05
  entropy:
    start: 0.01
    end: 0.005
  magnet_weight:
    start: 0.15
    end: 0.15
  magnet_rate: 0.015
  clip: 0.2
  gamma: 1.0
  gae_lambda: 1.0
  normalise_advantages: false
  value_weight: 0.5
  belief_weight: 0.1
  max_grad_norm: 1.0
  average_rate: 0.0015
past:
  every_steps: 256
  keep: 2
evaluation:
  every_steps: 512
  games: 4
  against:
  - random
checkpoints:
  every_steps: 256
  keep: 0

format_version: 2
game: das
game_options:
  patrons: true
  tribe: gold
  series: game
  seals:
  - 0
  - 0
  reward: outcome
game_mix: []
algorithm: ppo
total_steps: 128
seed: 1
device: cpu
threads: 1
workers: 1
seat: both
opponents:
  self: 1.0
network:
  name: default
  width: 2
  depth: 1
  material_prior: 0.0
  belief_head: false
  blank: []
  options: {}
  feature_set: 1
  gru_size: 0
start_from: null
moves_by: null
reward_bonus: null
seats: {}
shaping:
  potential: null
  weight: 1.0
callbacks: []
past:
  every_steps: 200000
  keep: 4
evaluation:
  every_steps: 5000000
  games: 4
  against:
  - random
  honesty: false
  leak_games: null
checkpoints:
  every_steps: 64
  keep: 1
ppo:
  clip: 0.2
  entropy:
    start: 0.01
    end: 0.005
  magnet_weight:
    start: 0.15
    end: 0.15
  magnet_rate: 0.015
  normalise_advantages: false
rnad:
  eta: 0.2
  replace_every_steps: 200000
  target_rate: 0.3
  logit_limit: 4.0
  advantage_limit: 10000.0
expert:
  drill_share: 0.8
  respond: false
  moves: 16
  temperature: 0.015
  exploration: 0.01
  critic_learning_rate:
    start: 0.003
    end: 3.0e-05
learner:
  num_envs: 4
  rollout_steps: 16
  epochs: 1
  minibatch_size: 32
  learning_rate:
    start: 0.2
    end: 0.2
  gamma: 1.0
  gae_lambda: 1.0
  value_weight: 0.5
  belief_weight: 0.1
  max_grad_norm: 1.0
  average_rate: 0.5
  stagger_steps: 0
  discount_by: decision

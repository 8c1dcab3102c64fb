format_version: 1
game: dubh_solus
game_options:
  glas: false
  turn_limit: 5
  stops: 3
  questions_per_stop: 2
  dark_may_lie: true
  return_on_capture: false
  spirits_ignore_cards: false
  reward: outcome
algorithm: ppo
total_steps: 64
seed: 0
device: cpu
threads: 1
seat: both
opponents:
  self: 1.0
network:
  name: default
  width: 4
  depth: 2
  material_prior: 2.0
  belief_head: true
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
    start: 0.03
    end: 0.005
  magnet_weight:
    start: 0.0
    end: 0.0
  magnet_rate: 0.01
  clip: 0.2
  gamma: 0.995
  gae_lambda: 0.85
  normalise_advantages: true
  value_weight: 0.5
  belief_weight: 0.1
  max_grad_norm: 1.0
  average_rate: 0.1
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

format_version: 2
game: dubh_solus
game_options:
  glas: false
  turn_limit: 6
  stops: 3
  questions_per_stop: 2
  dark_may_lie: true
  return_on_capture: false
  spirits_ignore_cards: false
  reward: outcome
  deal: even
game_mix: []
algorithm: ppo
total_steps: 128
seed: 0
device: cpu
threads: 1
workers: 1
seat: both
opponents:
  self: 1.0
network:
  name: talk
  width: 4
  depth: 1
  material_prior: 2.0
  belief_head: false
  blank: []
  options: {}
  feature_set: 2
  gru_size: 0
start_from: null
moves_by: greedy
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
  every_steps: 1000000
  games: 200
  against: []
  honesty: false
  leak_games: null
checkpoints:
  every_steps: 1000000
  keep: 0
ppo:
  clip: 0.2
  entropy:
    start: 0.01
    end: 0.01
  magnet_weight:
    start: 0.0
    end: 0.0
  magnet_rate: 0.01
  normalise_advantages: true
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
  epochs: 2
  minibatch_size: 32
  learning_rate:
    start: 0.02
    end: 0.02
  gamma: 0.98
  gae_lambda: 0.9
  value_weight: 0.5
  belief_weight: 0.1
  max_grad_norm: 1.0
  average_rate: 0.3
  stagger_steps: 8
  discount_by: turn

# The Das network that ships as `pretrained_2`.
# Sampling noise sets its error, so the standard game gets most games.
format_version: 2
game: das
algorithm: mccfr
seed: 1
total_steps: 4_000_000_000
game_mix:
  - {weight: 60}
  - {weight: 4, options: {tribe: tears}}
  - {weight: 4, options: {tribe: life}}
  - {weight: 4, options: {tribe: blood}}
  - {weight: 2, options: {seals: [1, 0]}}
  - {weight: 2, options: {seals: [1, 0], tribe: tears}}
  - {weight: 2, options: {seals: [1, 0], tribe: life}}
  - {weight: 2, options: {seals: [1, 0], tribe: blood}}
  - {weight: 2, options: {seals: [0, 1]}}
  - {weight: 2, options: {seals: [0, 1], tribe: tears}}
  - {weight: 2, options: {seals: [0, 1], tribe: life}}
  - {weight: 2, options: {seals: [0, 1], tribe: blood}}
  - {weight: 2, options: {seals: [2, 0]}}
  - {weight: 2, options: {seals: [2, 0], tribe: tears}}
  - {weight: 2, options: {seals: [2, 0], tribe: life}}
  - {weight: 2, options: {seals: [2, 0], tribe: blood}}
  - {weight: 2, options: {seals: [0, 2]}}
  - {weight: 2, options: {seals: [0, 2], tribe: tears}}
  - {weight: 2, options: {seals: [0, 2], tribe: life}}
  - {weight: 2, options: {seals: [0, 2], tribe: blood}}
  - {weight: 0.3, options: {patrons: false}}
  - {weight: 0.3, options: {patrons: false, tribe: tears}}
  - {weight: 0.3, options: {patrons: false, tribe: life}}
  - {weight: 0.3, options: {patrons: false, tribe: blood}}
  - {weight: 0.15, options: {patrons: false, seals: [1, 0]}}
  - {weight: 0.15, options: {patrons: false, seals: [1, 0], tribe: tears}}
  - {weight: 0.15, options: {patrons: false, seals: [1, 0], tribe: life}}
  - {weight: 0.15, options: {patrons: false, seals: [1, 0], tribe: blood}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 1]}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 1], tribe: tears}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 1], tribe: life}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 1], tribe: blood}}
  - {weight: 0.15, options: {patrons: false, seals: [2, 0]}}
  - {weight: 0.15, options: {patrons: false, seals: [2, 0], tribe: tears}}
  - {weight: 0.15, options: {patrons: false, seals: [2, 0], tribe: life}}
  - {weight: 0.15, options: {patrons: false, seals: [2, 0], tribe: blood}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 2]}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 2], tribe: tears}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 2], tribe: life}}
  - {weight: 0.15, options: {patrons: false, seals: [0, 2], tribe: blood}}
network: {width: 512, depth: 2}
learner:
  num_envs: 65_536
  rollout_steps: 16
  epochs: 2
  minibatch_size: 192
  learning_rate: {start: 4e-3, end: 1e-6}
evaluation: {every_steps: 400_000_000, games: 2000}
checkpoints: {every_steps: 400_000_000}

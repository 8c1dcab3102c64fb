# The scenario small by self-play, towards an equilibrium: PPO with a magnet, with its exact exploitability.
format_version: 2
game: dubh_solus
game_options: {scenario: small}
total_steps: 2_000_000
opponents: {self: 1}
network: {feature_set: 2, width: 32, depth: 2}
learner:
  num_envs: 2048  # Equal observations share a pass of the network, and a small game has many.
  rollout_steps: 12
  epochs: 1
  minibatch_size: 2048
  learning_rate: {start: 3e-2, end: 3e-3}
  gae_lambda: 0.8
  average_rate: 0.1
ppo:
  entropy: {start: 0.2, end: 0.01}  # A best response goes anywhere, so the early games must too.
  magnet_weight: 0.02
  magnet_rate: 0.1
  normalise_advantages: false
evaluation: {every_steps: 500_000, against: []}
checkpoints: {every_steps: 500_000}

# A quicker and weaker PPO than dubh_solus, on feature set 2, whose network can also take a GRU.
format_version: 2
game: dubh_solus
game_options: {deal: even}  # A result then says more about the play, and less about the hands.
total_steps: 6_000_000
workers: 2
opponents: {self: 1}
network:
  feature_set: 2  # With set 1, a run of equal time is far weaker.
  width: 32
  depth: 1
  material_prior: 2.0  # Captures are learned sooner if the critic starts from a count of material.
learner:
  num_envs: 1024  # Half as many learn more from a step, but two workers then wait for each other more.
  stagger_steps: 260  # Otherwise each update sees one stage of the game, and the run ends weaker.
  rollout_steps: 32
  epochs: 1
  minibatch_size: 2048
  learning_rate: {start: 1e-2, end: 3e-4}
  gamma: 0.99
  gae_lambda: 0.7
  value_weight: 2
  average_rate: 0.3
ppo:
  entropy: {start: 0.05, end: 0.02}
evaluation: {every_steps: 2_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 2_000_000}

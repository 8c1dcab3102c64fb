# Dubh Solus from nothing in five minutes on two cores: PPO by self-play, with a critic that sees both hands.
format_version: 2
game: dubh_solus
game_options: {deal: even}  # A result then says more about the play, and less about the hands.
total_steps: 5_600_000
workers: 2
opponents: {self: 1}
network: {feature_set: 3, width: 32, depth: 1}
learner:
  num_envs: 512
  stagger_steps: 260  # Otherwise each update sees one stage of the game, and the run ends weaker.
  rollout_steps: 32
  epochs: 1
  minibatch_size: 2048
  learning_rate: {start: 5e-3, end: 1e-4}
  gae_lambda: 0.4
  average_rate: 0.3
ppo:
  entropy: {start: 0.15, end: 0}
  critic: state
  critic_epochs: 2
  critic_learning_rate: {start: 4e-3, end: 1e-5}
  critic_margin: 0.4  # A lopsided game then still has something to teach.
evaluation: {every_steps: 2_000_000, games: 200, against: [greedy]}
checkpoints: {every_steps: 2_000_000}

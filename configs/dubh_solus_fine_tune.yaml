# PPO by self-play from `pretrained_2`, with a KL penalty towards a magnet that starts as that network.
format_version: 2
game: dubh_solus
start_from: pretrained_2
game_options: {deal: even}
total_steps: 3_000_000
workers: 2
opponents: {self: 1}
network: {feature_set: 3, width: 64, depth: 3, belief_head: true}
learner:
  num_envs: 256
  stagger_steps: 260
  rollout_steps: 64
  epochs: 1
  minibatch_size: 1024
  learning_rate: {start: 1e-4, end: 1e-5}
  gae_lambda: 0.9
  average_rate: 0.3
ppo: {entropy: 0, magnet_weight: 0.05, magnet_rate: 0.01}
evaluation: {every_steps: 1_000_000, games: 200, against: [pretrained]}
checkpoints: {every_steps: 1_000_000}

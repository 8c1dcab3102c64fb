# Dubh Solus by self-play with R-NaD.
format_version: 2
extends: dubh_solus_ppo
algorithm: rnad
total_steps: 3_000_000
workers: 1
learner: {num_envs: 512, minibatch_size: 1024, learning_rate: {start: 3e-3, end: 2e-4}, value_weight: 5}
rnad: {eta: 0.01, replace_every_steps: 100_000, target_rate: 0.5, logit_limit: 4, advantage_limit: 10}
evaluation: {every_steps: 1_000_000}
checkpoints: {every_steps: 1_000_000}

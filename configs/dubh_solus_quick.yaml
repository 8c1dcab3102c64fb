# A first look at Dubh Solus: a sixth of the steps of dubh_solus_ppo, in smaller batches on one core.
format_version: 2
extends: dubh_solus_ppo
total_steps: 1_000_000
workers: 1
learner: {num_envs: 512, minibatch_size: 1024}
evaluation: {every_steps: 500_000}
checkpoints: {every_steps: 500_000}

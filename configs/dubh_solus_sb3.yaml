# Stable-Baselines3's MaskablePPO, with all of dubh_solus_ppo that it can take.
format_version: 2
extends: dubh_solus_ppo
algorithm: sb3_maskable_ppo
workers: 1
learner: {num_envs: 512, minibatch_size: 1024, stagger_steps: 0}

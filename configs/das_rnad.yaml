# Standard Das by self-play with R-NaD, on the network and batches of `das`.
format_version: 2
extends: das
algorithm: rnad
total_steps: 5_000_000
learner: {learning_rate: 1e-2, average_rate: 0.025}
# The reference, OpenSpiel, has an advantage_limit of 10,000, which trains a weaker agent here.
rnad: {eta: 0.2, replace_every_steps: 200_000, target_rate: 0.3, logit_limit: 4, advantage_limit: 100}
evaluation: {every_steps: 1_000_000}
checkpoints: {every_steps: 1_000_000}

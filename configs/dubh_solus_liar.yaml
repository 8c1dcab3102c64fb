# Dark alone, against a Bright that asks well and believes what it hears.
format_version: 2
extends: dubh_solus_ppo
total_steps: 3_000_000
seat: player_1
opponents: {search_fast+credulous: 1}
learner: {num_envs: 512, minibatch_size: 1024}
evaluation: {every_steps: 1_000_000, against: [search_fast+credulous]}

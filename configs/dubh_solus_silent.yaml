# Dubh Solus without questions.
format_version: 2
extends: dubh_solus_ppo
game_options: {stops: 0}

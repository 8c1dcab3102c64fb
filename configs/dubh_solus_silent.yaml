# Dubh Solus without questions.
format_version: 2
extends: dubh_solus
game_options: {stops: 0}

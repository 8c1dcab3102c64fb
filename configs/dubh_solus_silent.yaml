# No questions.
format_version: 1
extends: dubh_solus
game_options: {stops: 0}

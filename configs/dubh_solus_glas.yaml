# Dubh Solus under glas rules: both sides play as Bright does.
format_version: 2
extends: dubh_solus_ppo
game_options: {glas: true}

# Dubh Solus with a Dark that must answer truthfully.
format_version: 2
extends: dubh_solus_ppo
game_options: {dark_may_lie: false}

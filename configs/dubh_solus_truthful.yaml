# Dark must answer truthfully.
format_version: 1
extends: dubh_solus
game_options: {dark_may_lie: false}

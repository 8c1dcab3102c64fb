# Standard Das under the Blood tribe's rules.
format_version: 1
extends: das
game_options: {tribe: blood}

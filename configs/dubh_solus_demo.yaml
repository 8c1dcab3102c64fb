# Under half the steps of dubh_solus. `dasolus demo` trains the whole run, and not this.
format_version: 2
extends: dubh_solus
total_steps: 2_500_000

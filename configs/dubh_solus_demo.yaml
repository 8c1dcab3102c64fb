# Under half the steps of dubh_solus_ppo. `dasolus demo` trains this.
format_version: 2
extends: dubh_solus_ppo
total_steps: 2_500_000

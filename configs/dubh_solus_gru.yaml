# Half the steps of dubh_solus_ppo, with a memory and a head that predicts the opposing hand.
format_version: 2
extends: dubh_solus_ppo
total_steps: 3_000_000
network: {gru_size: 64, belief_head: true}

# Half the steps of dubh_solus, with a memory and a head that predicts the opposing hand.
format_version: 2
extends: dubh_solus
total_steps: 3_000_000
network: {gru_size: 64, belief_head: true}

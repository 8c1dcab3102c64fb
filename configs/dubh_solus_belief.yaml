# Dubh Solus with a head that predicts the opposing hand.
format_version: 2
extends: dubh_solus_ppo
network: {belief_head: true}

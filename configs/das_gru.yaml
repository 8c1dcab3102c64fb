# A match in which the network is not shown the earlier games, and has to remember how they went.
format_version: 2
extends: das_match_blank
network: {gru_size: 64}

# One tournament in the Gold city among the named plays.
format_version: 1
city: gold
players: [nash, counter, faa, conservative, jun_pyo, gem_dee, boh_chi, min_lew, soft_min_lew, xen, random]

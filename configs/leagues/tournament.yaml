# One tournament among the named plays, by default in the Gold city.
format_version: 1
players: [nash, counter, faa, conservative, jun_pyo, gem_dee, boh_chi, min_lew, soft_min_lew, xen, random]

# Ten years of the four cities' calendar among 32 scripted players.
format_version: 1
years: 10
players:
  - {agent: nash, count: 2}
  - {agent: nash, name: sealed nash, seals: 2}
  - {agent: faa, count: 2}
  - {agent: faa, name: sealed faa, seals: 1}
  - {agent: counter, count: 3}
  - {agent: conservative, count: 4}
  - {agent: jun_pyo, count: 3}
  - {agent: gem_dee, count: 3}
  - {agent: boh_chi, count: 3}
  - {agent: min_lew, count: 3}
  - {agent: soft_min_lew, count: 3}
  - {agent: xen, count: 2}
  - {agent: random, count: 2}

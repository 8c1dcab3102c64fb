site_name: Dasolus
site_dir: build/site

# index.md is the README. A page's title is its first heading.
nav:
  - Home: index.md
  - Tutorials:
      - Train an agent: tutorial_train.md
      - Evaluate an agent: tutorial_evaluate.md
      - Plug into a pipeline: tutorial_pipeline.md
  - The games: [das.md, dubh_solus.md, small_games.md, play.md]
  - Training: [training.md, learners.md, small_learning.md, runs.md, own_code.md, sweeps.md, scaling.md]
  - Agents: [agents.md, pretrained.md, language_models.md]
  - Evaluation: [evaluation.md, comparisons.md, exploitability.md, honesty.md, benchmark.md, league.md]
  - Pipelines: [envs.md, gymnasium.md, sb3.md, libraries.md, replays.md]
  - Reference: [results.md, lies.md, formats.md, architecture.md]
  - API reference:
      - Overview: api/index.md
      - api/das_v0.md
      - api/dubh_solus_v0.md
      - api/envs.md
      - api/replays.md
      - api/agents.md
      - api/evaluation.md
      - api/analysis.md
      - api/training.md
      - api/reports.md
      - api/learners.md
      - api/adapters.md
      - api/errors.md

# Any warning fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/tools/pages.py, docs/tools/api.py]

# The site works from file://, and loads nothing from another host.
theme:
  name: material
  font: false
  icon: {logo: material/star-four-points}
  features: [content.code.copy, navigation.footer, toc.follow]
  # The theme stores the entry in use, so the first must be the one that follows the system.
  palette:
    - media: "(prefers-color-scheme)"
      toggle: {icon: material/brightness-auto, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/brightness-4, name: Switch to light}
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/brightness-7, name: Follow the system}
extra:
  generator: false
  polyfills: [assets/iframe-worker.js]
extra_css: [assets/site.css]

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - offline
  - search:
      separator: '[\s\-.,:()]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            extensions: ["docs/tools/api.py:EntryPointsAsFunctions"]
            docstring_style: google
            docstring_options: {returns_multiple_items: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            group_by_category: false
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_attribute_values: false
            separate_signature: true
            show_signature_annotations: true
            signature_crossrefs: true
            line_length: 80

site_name: ris-gym
site_description: A benchmark for locating a user with reconfigurable intelligent surfaces
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: tools/
hooks: [docs/tools/outside_links.py, docs/tools/reference.py]
watch: [ris_gym, agents, evaluation/ris_eval]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the pages fetch nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents, evaluation]
          options:
            docstring_style: null  # docstrings are Markdown
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - A first agent: tutorials/first-agent.md
      - From your site to a paper: tutorials/own-site.md
      - From a test bed to a position: tutorials/test-bed.md
      - Glossary: glossary.md
  - Agents:
      - environments.md
      - own-agent.md
      - agents.md
      - belief.md
      - tracking.md
      - rate.md
      - training.md
      - solver.md
  - Simulated worlds:
      - geometric.md
      - model.md
      - room.md
      - tracking.md
      - rate.md
      - own-model.md
  - Your site and your data:
      - site.md
      - ray-tracing.md
      - surveys.md
      - radio.md
  - Experiments:
      - leaderboard.md
      - ranking.md
      - sweeps.md
      - figures.md
  - Findings:
      - results.md
      - claims.md
      - performance.md
  - Reference:
      - reference/ris_gym.md
      - reference/channels.md
      - reference/ris_agents.md
      - reference/ris_eval.md
      - architecture.md

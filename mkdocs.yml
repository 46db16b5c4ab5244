site_name: raymeta
site_description: Search for features, hyperparameters and network weights, on Ray
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: "*.py"
hooks: [docs/command_help.py]
extra_css: [tables.css]

theme:
  name: readthedocs
  highlightjs: false  # it would come from another site

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            separate_signature: true
            merge_init_into_class: true
            members: false

nav:
  - index.md
  - Tutorials:
      - tutorials/panel.md
      - tutorials/tune.md
      - tutorials/compare.md
      - switching.md
  - From a table to a model:
      - data.md
      - files.md
      - transforms.md
      - fit.md
      - study.md
      - outcomes.md
      - scores.md
      - predict.md
      - explain.md
  - Estimators:
      - selection.md
      - networks.md
      - evolve.md
      - search.md
  - Searching:
      - minimize.md
      - stored.md
      - scripts.md
      - tune.md
      - curves.md
      - gp.md
  - Studying optimizers:
      - compare.md
      - optimizers.md
      - methods.md
      - agreement.md
      - problems.md
      - papers.md
  - Running:
      - cluster.md
      - results.md
      - performance.md
  - Reference:
      - reference/commands.md
      - reference/studies.md
      - reference/estimators.md
      - reference/search.md
      - reference/tune.md
  - developing.md

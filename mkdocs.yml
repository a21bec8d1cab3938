site_name: mxcy
site_description: Fast recommenders and sparse embeddings, on MXNet's programming model
site_dir: build/site
strict: true
hooks: [tools/site.py]
extra_css: [site.css]

theme:
  name: material
  font: false
  icon: { logo: material/grid }
  features: [navigation.tabs, navigation.expand, navigation.footer, content.code.copy, search.highlight, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: indigo }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: indigo }

validation:
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - Recommenders:
      - Tutorial: tutorial.md
      - Guides:
          - guides/choosing-a-model.md
          - guides/sessions.md
          - guides/cold-start.md
          - guides/clicks.md
          - guides/updates.md
          - guides/custom-models.md
      - recommenders.md
      - quality.md
      - reading.md
      - command-line.md
      - deployment.md
  - Deep learning:
      - arrays.md
      - numpy.md
      - sparse.md
      - operators.md
      - custom-operators.md
      - gluon.md
      - optimizers.md
      - symbols.md
      - module.md
      - data.md
      - profiling.md
      - mxnet.md
  - Scaling:
      - gpu.md
      - large-tables.md
      - distributed.md
      - performance.md
  # tools/site.py adds a page for each public module.
  - API reference: []
  - Project:
      - install.md
      - formats.md
      - changelog.md
      - contributing.md
      - architecture.md
      - benchmarks.md

site_name: mvplatform
site_description: Learning from multi-view data whose views are missing and whose labels are missing or wrong
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
  palette: {primary: blue grey}
hooks: [docs/generate.py, docs/typeset.py]
extra_css: [manual.css]
exclude_docs: |
  *.py
  /api.yaml
validation: {omitted_files: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core]
          options:
            extensions: [docs/attributes.py]
            group_by_category: false
            heading_level: 2
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true
markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences
nav:
  - A first run: index.md
  - Choosing a method: choosing.md
  - Tutorials:
      - From tables to predictions: tutorials/tables.md
      - Comparing methods for a paper: tutorials/paper.md
      - Writing a model as a plugin: tutorials/plugin.md
  - Your data:
      - Reading files: data.md
      - Text, dates and images: text-and-images.md
      - Predicting, and Python: predict.md
      - Explaining a model: explain.md
      - Filling in missing views: impute.md
      - Finding wrong labels: audit.md
      - Predicting survival: survival.md
  - Experiments:
      - Recipes: recipes.md
      - Training: training.md
      - Devices: devices.md
      - Protocols and metrics: protocols.md
      - Named data sets: datasets.md
      - Studies: studies.md
      - Tuning: tune.md
  - Results:
      - Result folders: results.md
      - Comparing results: compare.md
      - Figures: figures.md
      - MLflow: mlflow.md
  - Writing plugins:
      - Plugin contracts: contracts.md
      - Architecture: architecture.md
  - Methods and plugins:  # docs/generate.py appends each plugin that is not placed here.
      - Kernel fusion: methods/kernel-fusion.md
      - DMHNF: methods/hypergraph-dmhnf.md
      - SLC_CE: methods/transformer-slcce.md
      - DICNet: methods/baseline-dicnet.md
      - iMVWL: methods/baseline-imvwl.md
      - COMPLETER: methods/baseline-completer.md
      - Multi-label baselines: methods/baselines-multilabel.md
      - Clustering baselines: methods/baselines-clustering.md
  - Benchmarks:
      - How they are made: benchmarks/index.md
      - Leaderboard: benchmarks/leaderboard.md
      - The auto recipes: benchmarks/auto.md
      - Survival, text and images: benchmarks/modalities.md
      - DMHNF: benchmarks/dmhnf.md
      - DICNet and iMVWL: benchmarks/baselines.md
      - Clustering: benchmarks/clustering.md
      - Multi-label comparators: benchmarks/comparators-multilabel.md
      - Clustering comparators: benchmarks/comparators-clustering.md
      - Audit: benchmarks/audit.md
      - Published data sets: benchmarks/users.md
      - Explaining: benchmarks/explain.md
      - Imputing: benchmarks/impute.md
      - Reading data: benchmarks/reading.md
      - Each command: benchmarks/commands.md
      - Speed and scale: benchmarks/speed.md
  - Commands: reference/commands.md
  - Recipe keys and shipped recipes: reference/recipes.md
  - Components:
      - All components: reference/components.md
  - Python API:
      - All names: reference/api.md
  - Changelog: changelog.md

site_name: mvplatform
site_description: Learning from multi-view data whose views are missing and whose labels are missing or wrong
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
  palette: {primary: blue grey}
hooks: [docs/generate.py]
exclude_docs: "*.py"
validation: {omitted_files: warn, anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core]
          options: {show_source: false, show_root_heading: true, show_root_full_path: false, heading_level: 3, members_order: source}
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
nav:
  - A first run: index.md
  - Use it:
      - Your own data: data.md
      - Predicting, and Python: predict.md
      - Finding wrong labels: audit.md
      - Recipes: recipes.md
      - Training: training.md
      - Devices: devices.md
      - Results: results.md
      - MLflow: mlflow.md
      - Studies: studies.md
      - Comparing, plotting and tuning: compare.md
      - Protocols and metrics: protocols.md
      - Named data sets: datasets.md
  - Extend it:
      - Plugin tutorial: tutorials/plugin.md
      - Plugin contracts: contracts.md
      - Architecture: architecture.md
  - Methods:
      - Kernel fusion: methods/kernel-fusion.md
      - DMHNF: methods/hypergraph-dmhnf.md
      - SLC_CE: methods/transformer-slcce.md
      - DICNet: methods/baseline-dicnet.md
      - iMVWL: methods/baseline-imvwl.md
      - COMPLETER: methods/baseline-completer.md
  - Benchmarks:
      - Method: benchmarks/index.md
      - The auto recipes: benchmarks/auto.md
      - DMHNF: benchmarks/dmhnf.md
      - DICNet and iMVWL: benchmarks/baselines.md
      - Clustering: benchmarks/clustering.md
      - Audit: benchmarks/audit.md
      - Reading data: benchmarks/reading.md
      - The platform: benchmarks/speed.md
  - Reference:
      - Commands: reference/commands.md
      - Components: reference/components.md
      - Shipped recipes: reference/recipes.md
      - Python API: reference/api.md
      - Changelog: changelog.md

site_name: tidymodels_py
site_description: broom for Python, with R's numbers
strict: true
use_directory_urls: false
validation:
  nav: {omitted_files: warn}
  links: {anchors: warn, unrecognized_links: warn}
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]
extra_css: [style.css]
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
nav:
  - Tour: index.md
  - From R: from-r.md
  - Tidy a model:
      - verbs.md
      - other-libraries.md
  - Fit a model:
      - fitting.md
      - classes.md
      - counts-and-rare-events.md
      - panels.md
      - mixed-models.md
      - survival.md
  - Fit many:
      - batches.md
      - screens.md
      - windows.md
      - scaling.md
  - Compare and interpret:
      - comparing.md
      - predictions.md
      - contrasts.md
      - subgroups.md
  - Check:
      - diagnostics.md
      - binned-residuals.md
      - evaluation.md
      - cross-validation.md
  - Resample and impute:
      - bootstrap.md
      - matching.md
      - pooling.md
  - Report:
      - tables.md
      - plots.md
  - Notebooks: []
  - Reference:
      - reference.md
      - formulas.md
      - models.md
      - columns.md
      - rules-fitting.md
      - rules-models.md
      - rules-inference.md
      - rules-resampling.md
      - rules-reports.md
      - rules-libraries.md
  - Background:
      - differences.md
      - performance.md
      - architecture.md
      - extending.md
      - contributing.md
      - changelog.md
      - credits.md

site_name: oodit
theme:
  name: material
  font: false  # so that the site works offline
  features: [navigation.sections, content.code.copy]

hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  __pycache__/

extra_css: [site.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - tutorial.md
  - Your data:
      - inputs/tables.md
      - inputs/series.md
      - inputs/images.md
      - inputs/text.md
      - inputs/arrays.md
      - inputs/own-model.md
      - data.md
  - Guides:
      - photos.md
      - scan.md
      - check.md
      - accuracy.md
      - groups.md
      - reports.md
      - update.md
      - service.md
      - watch.md
      - audit.md
      - repair.md
      - production.md
      - extending.md
      - troubleshooting.md
  - How it works:
      - calibration.md
      - defaults.md
      - methods.md
      - architecture.md
  - Reference:
      - commands.md
      - reference.md
      - api.md
      - glossary.md
      - changelog.md
  - Measurements:
      - benchmarks.md
      - paper.md

markdown_extensions: [pymdownx.highlight, pymdownx.superfences, {toc: {permalink: true}}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
            separate_signature: true

site_name: systemone
docs_dir: .site-source   # made by scripts/site/gather.py
use_directory_urls: false   # so that the pages also work when opened as files
theme:
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
validation: {unrecognized_links: warn, anchors: warn}
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]
extra_css: [site.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/site/docstrings.py]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - questions.md
      - extract.md
      - datasets.md
      - packing.md
      - large.md
      - thresholds.md
      - verdicts.md
      - providers.md
      - dialects.md
      - load.md
      - workers.md
      - cache.md
      - stores.md
      - storing.md
      - reliability.md
      - testing.md
      - recipes.md
      - from-typesafe-sdk.md
  - Look up:
      - reference.md
      - errors.md
      - validation.md
      - fields.md
      - columns.md
      - vendors.md
      - labels.md
      - load-rules.md
      - packs.md
      - formats.md
      - local.md
      - performance.md
      - architecture.md
      - contributing.md
      - changelog.md

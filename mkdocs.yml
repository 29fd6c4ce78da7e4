site_name: kzoo
site_description: Outlines things in biomedical images
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
hooks: [scripts/site_pages.py]
markdown_extensions: [{pymdownx.highlight: {noclasses: true}}, pymdownx.superfences, tables, {toc: {permalink: true}}]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: cards/*
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            heading_level: 3
            merge_init_into_class: true
            filters: ["!^_", "!^(build|call|compute_output_.*|get_config|from_config|update_state|result|reset_state)$"]
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - Start here:
      - getting-started.md
      - count-nuclei.md
      - measure-a-tumour.md
      - train-your-own.md
      - your-own-network.md
  - Results:
      - presets.md
      - nuclei.md
      - folders.md
      - report.md
      - contours.md
  - Files:
      - inputs.md
      - pictures.md
      - dicom.md
      - slides.md
      - labels.md
  - Models:
      - training.md
      - layers.md
      - other-tools.md
      - hub.md
  - Measurements:
      - figures.md
      - speed.md
      - gpu.md
  - Reference:
      - api.md
      - architecture.md
      - changelog.md

name: kzoo
display_name: kzoo
contributions:
  commands:
    - id: kzoo.panel
      python_name: kzoo.napari_plugin.panel:Panel
      title: Outline, correct and train
  widgets:
    - command: kzoo.panel
      display_name: Outline, correct and train

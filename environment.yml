# conda env create -f environment.yml. The dependencies are listed once, in pyproject.toml.
name: gazelab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --editable .[all]

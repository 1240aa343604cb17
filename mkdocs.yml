site_name: boldtrace
site_description: From a raw BIDS study to contrasts, model-based fMRI and a directed graph
# Links end in .html, so that the site also opens from a folder.
use_directory_urls: false

theme:
  name: material
  font: false  # the default fonts come from the network
  features: [content.code.copy, navigation.indexes, navigation.sections, search.highlight]

plugins:
  - search:
      # The default splits only at spaces and hyphens, which hides words in brackets or in keys.
      separator: '[\s\-,.:;()\[\]]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub, so that links work in plain Markdown too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Getting started:
      - your-study.md
      - Tutorial on real data: tutorial.md
      - report.md
      - other-tools.md
  - Recipes:
      - recipes/README.md
      - recipes/factorial.md
      - recipes/patients-by-session.md
      - recipes/roi-analysis.md
      - recipes/subsequent-memory.md
      - recipes/prediction-error.md
      - recipes/gppi.md
      - recipes/decoding.md
      - recipes/robustness.md
      - recipes/nipype.md
  - Imaging:
      - designs.md
      - group-tests.md
      - regions.md
      - coupling.md
      - connectivity.md
      - variants.md
      - fmriprep.md
      - bad-runs.md
      - clusters.md
      - simulation.md
  - Behaviour:
      - behaviour/README.md
      - tables.md
      - behaviour/pooling.md
      - behaviour/questions.md
      - behaviour/recognition.md
      - behaviour/learning.md
      - behaviour/choices.md
      - behaviour/own-models.md
      - behaviour/regressors.md
  - Reference:
      - Settings: settings.md
      - Outputs: outputs.md
      - python/README.md
      - python/nipype.md
      - python/reference.md
      - architecture.md
  - Methods:
      - methods/README.md
      - methods/atlas.md
      - methods/anatomy.md
      - methods/preprocessing.md
      - methods/glm.md
      - methods/group.md
      - methods/connectivity.md
      - methods/fitting.md
      - methods/pooling.md
      - methods/response-times.md
      - methods/ratings.md
      - methods/link.md
      - papers.md
  - Benchmarks:
      - benchmarks/README.md
      - benchmarks/workflow.md
      - benchmarks/anatomy.md
      - benchmarks/preprocessing.md
      - benchmarks/statistics.md
      - benchmarks/connectivity.md
      - benchmarks/fitting.md
      - benchmarks/pooling.md
      - benchmarks/response-times.md
      - benchmarks/ratings.md
      - benchmarks/learning.md
      - benchmarks/link.md

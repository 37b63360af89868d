site_name: gazelab
site_description: An eye-tracking lab in one Python package
site_dir: build/site
use_directory_urls: false  # so that the pages also open from the disk
exclude_docs: scripts/
hooks: [docs/scripts/hooks.py]  # adds the root's pages, the commands and the Python API
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

theme:
  name: material
  font: false  # the site asks no other host for anything
  icon: {logo: material/eye-outline}
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey, accent: blue}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey, accent: blue}
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options:
              returns_multiple_items: false  # "Returns:" is one piece of prose
              returns_named_value: false
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: README.md
      - installing.md
      - Tutorial: tutorial.md
  - How to:
      - Trackers' files:
          - guides/check-a-recording.md
          - guides/find-fixations.md
          - guides/measure-areas-and-reading.md
          - guides/measure-pupil-size.md
          - guides/analyse-a-study.md
          - guides/analyse-a-reading-study.md
          - guides/analyse-a-visual-world-study.md
          - guides/analyse-a-pupil-study.md
      - Cameras:
          - guides/track-gaze-in-a-video.md
          - guides/record-in-the-browser.md
          - guides/run-an-online-experiment.md
          - guides/collect-from-a-crowd.md
          - guides/train-a-gaze-network.md
      - Saliency and alertness:
          - guides/predict-where-people-look.md
          - guides/measure-drowsiness.md
          - guides/estimate-fatigue-from-eog.md
      - Head-mounted:
          - guides/map-gaze-onto-a-poster.md
          - guides/track-with-a-headset.md
          - guides/describe-what-was-seen.md
          - guides/explain-behaviour.md
  - Reference:
      - reference/commands.md
      - Trackers' files:
          - reference/formats.md
          - reference/events.md
          - reference/measures.md
          - reference/report.md
          - reference/replay.md
          - reference/study.md
          - reference/time-courses.md
          - reference/outputs.md
      - Cameras:
          - reference/camera.md
          - reference/camera-networks.md
          - reference/live.md
          - reference/online.md
          - reference/online-data.md
          - reference/capture.md
          - reference/itracker.md
          - reference/itracker-evaluation.md
          - reference/simulate.md
      - Saliency:
          - reference/saliency.md
          - reference/saliency-gaze.md
          - reference/saliency-hmax.md
      - Alertness:
          - reference/perclos.md
          - reference/fatigue.md
      - Head-mounted:
          - reference/pupil.md
          - reference/wearable.md
          - reference/surfaces.md
          - reference/attention.md
          - reference/attention-causes.md
      - Models:
          - reference/models.md
          - Events: reference/model-cards/events.md
          - Lines of text: reference/model-cards/lines.md
          - Pupil: reference/model-cards/pupil.md
          - Saliency and saccades: reference/model-cards/saliency.md
          - Saliency from HMAX: reference/model-cards/saliency-hmax.md
          - Intel's gaze model: reference/model-cards/intel-gaze.md
          - Scene description: reference/model-cards/scene.md
      - reference/figures.md
      - reference/papers.md
  - Project:
      - CONTRIBUTING.md
      - CHANGELOG.md
      - LICENSE.md

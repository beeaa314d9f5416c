format: jb-book
root: book/index
parts:
  - caption: Foundations
    chapters:
      - file: notebooks/01-message-passing
  - caption: Sparse features
    chapters:
      - file: notebooks/03-sparse-gradient
      - file: notebooks/04-epsilon-robustness
      - file: notebooks/05-per-hop-gradients
      - file: notebooks/07-informed-shift
  - caption: Misleading edges and depth
    chapters:
      - file: notebooks/10-feature-correlation
      - file: notebooks/12-over-smoothing
      - file: notebooks/14-pairwise-splitting
  - caption: Your turn
    chapters:
      - file: notebooks/16-your-own-graph
      - file: book/assignments
  - caption: Reference
    chapters:
      - file: book/notation
      - file: book/glossary
      - file: book/references
  - caption: Manual
    chapters:
      - file: book/manual/setup
      - file: book/manual/commands
      - file: book/manual/api
      - file: book/manual/data
      - file: book/manual/own-graph
      - file: book/manual/methods
      - file: book/manual/studies
      - file: book/manual/speed
      - file: book/manual/teaching
      - file: book/manual/contributing

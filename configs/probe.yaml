# grmr train probe
#
# GRMR at a small size, on generated conversations. It learns follow-up questions that reach 1 to 6
# turns back, and is tested on 1 to 24. It downloads nothing, and takes about a minute on 2 cores.
# `grmr compare runs/probe --split test` gives F1 by distance. docs/results.md has the curves.
data:
  train: probe:train
  dev: probe:dev
  test: probe24:test
features:
  spacy: blank:en
  vectors: random:64
model:
  hidden: 32
  dropout: 0.1
train:
  epochs: 3
  batch_size: 8
  shapes: 1
  learning_rate: 0.003
  halve_after: [2]

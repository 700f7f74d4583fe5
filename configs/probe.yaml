# grmr train probe
#
# GRMR at a small size, on generated conversations whose follow-up questions reach 1 to 6 turns
# back. It downloads nothing, and takes about a minute on 2 cores. `grmr compare runs/probe` then
# gives F1 by distance. docs/lab.md has the curves.
data:
  train: probe:train
  dev: probe:dev
  test: probe:test
features:
  spacy: blank:en
  vectors: random:64
model:
  hidden: 32
  dropout: 0.1
train:
  epochs: 4
  batch_size: 8
  shapes: 1
  learning_rate: 0.003
  halve_after: [3]

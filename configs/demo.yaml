# grmr train demo
#
# GRMR at a small size, on generated conversations. It downloads nothing.
# Expect a test F1 above 90, in under 3 minutes on 2 cores.
data:
  train: demo:train
  dev: demo:dev
  test: demo:test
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

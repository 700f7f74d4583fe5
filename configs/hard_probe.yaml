# grmr train hard_probe
#
# GRMR at a small size, on generated conversations in which it must hold three roles at once while
# they change hands. Only questions that need the memory are scored, and a guess gets 25. It
# downloads nothing, and takes a few minutes. With the rule delta, test F1 was 78.
data:
  train: hard_probe:train
  dev: hard_probe:dev
  test: hard_probe:test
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

# grmr train demo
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
  epochs: 5
  batch_size: 16
  shapes: 1
  learning_rate: 0.01
  halve_after: [3, 4]

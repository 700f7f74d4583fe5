# grmr train roberta_quac_small
#
# A six-layer RoBERTa that knows SQuAD 2.0, on about 8% of QuAC. Both are downloaded. On as much
# other data, dev F1 was about 55, in under an hour on 2 cores with bfloat16 instructions.
# docs/results.md has the figures.
data:
  train: quac:train[:900]
  dev: quac:dev[:150]
model:
  reader: bert
  encoder: deepset/tinyroberta-squad2
  history: [markers, hae]
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 5.0e-5

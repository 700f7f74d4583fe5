# grmr train roberta_coqa_small
#
# A six-layer RoBERTa that knows SQuAD 2.0, on about 5% of CoQA. Both are downloaded. On as much
# other data, dev F1 was about 72, in about 40 minutes on 2 cores with bfloat16 instructions.
# docs/results.md has the figures.
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
model:
  reader: bert
  encoder: deepset/tinyroberta-squad2
  history: [phqa, poshae]
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 5.0e-5

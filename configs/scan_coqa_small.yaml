# grmr train scan_coqa_small
#
# The scan reader with a six-layer RoBERTa that knows SQuAD 2.0, on about 5% of CoQA. Both are
# downloaded. On as much other data, dev F1 was about 68, in half an hour on one core with bfloat16
# instructions. docs/results.md has the figures.
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
  positions: 384
  kept_tokens: 80
  training_tokens: 128
train:
  epochs: 1
  learning_rate: 7.0e-5

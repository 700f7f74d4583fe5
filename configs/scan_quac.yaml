# grmr train scan_quac
#
# The scan reader on all of QuAC, with a RoBERTa-base that knows SQuAD 2.0. Both are downloaded.
# It is meant for a GPU or TPU. Its score and time have not been measured.
data:
  train: quac:train
  dev: quac:dev
model:
  reader: scan
  encoder: deepset/roberta-base-squad2
  kept_tokens: 256
  router_weight: 1
  history_tokens: 64
  training_turns: 4
  history_rate: 15
  router_rate: 100
train:
  epochs: 3
  batch_size: 8
  learning_rate: 4.0e-5

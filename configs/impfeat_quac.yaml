# grmr train impfeat_quac
#
# The paper's main row, on all of QuAC. The data and BERT-base are downloaded. It is meant for a
# GPU or TPU. The paper reports 63.67 dev F1. This preset's score and time have not been measured.
data:
  train: quac:train
  dev: quac:dev
model:
  reader: bert
  encoder: google-bert/bert-base-uncased
  history: impfeat
  history_rate: 25
train:
  max_steps: 58000
  batch_size: 12
  learning_rate: 3.0e-5
  dialog_act_weight: 0

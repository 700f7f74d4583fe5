# grmr train impfeat_coqa
#
# The ImpFeat paper's recipe on all of CoQA. The data and BERT-base are downloaded. It is meant for
# a GPU or TPU. The paper has no CoQA result. This preset's score and time have not been measured.
data:
  train: coqa:train
  dev: coqa:dev
model:
  reader: bert
  encoder: google-bert/bert-base-uncased
  history: impfeat
  history_rate: 25
train:
  max_steps: 58000
  batch_size: 12
  learning_rate: 3.0e-5

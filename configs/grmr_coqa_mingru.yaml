# grmr train grmr_coqa_mingru
#
# grmr_coqa with a cell that has no loop over tokens, which is what holds an LSTM back on a GPU or
# TPU. It is not the paper's model. Its score and time have not been measured.
data:
  train: coqa:train
  dev: coqa:dev
features:
  spacy: en_core_web_sm
  vectors: glove.840B.300d.zip
model:
  cell: mingru
  hidden: 128
  dropout: 0.4
train:
  epochs: 30
  batch_size: 8
  learning_rate: 0.004
  halve_after: [10, 20]
  average_decay: 0.999

# grmr train grmr_quac
#
# The paper's recipe on all of QuAC, which is downloaded. It needs GloVe in the working directory
# and spaCy's en_core_web_sm, and is meant for a GPU or TPU.
# The paper has no QuAC result. This preset's score and time have not been measured.
data:
  train: quac:train
  dev: quac:dev
features:
  spacy: en_core_web_sm
  vectors: glove.840B.300d.zip
model:
  hidden: 128
  dropout: 0.4
train:
  epochs: 30
  batch_size: 8
  learning_rate: 0.004
  halve_after: [10, 20]
  average_decay: 0.999

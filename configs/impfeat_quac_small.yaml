# grmr train impfeat_quac_small
#
# The SQuAD DistilBERT on about 5% of QuAC. Both are downloaded. Any model.history works. On as much
# other data, hae had an F1 of about 50, in 25 minutes on 2 cores with bfloat16 instructions.
# docs/results.md has the figures.
data:
  train: quac:train[:570]
  dev: quac:dev[:150]
model:
  reader: bert
  encoder: distilbert/distilbert-base-cased-distilled-squad
  history: impfeat
  history_rate: 25
  other_windows: 0.15
train:
  epochs: 1
  max_steps: null
  batch_size: 8
  learning_rate: 6.0e-5
  dialog_act_weight: 0

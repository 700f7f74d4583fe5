# grmr train track_answers --set model.memory=RULE
#
# A memory rule is all that a turn knows of the past. It also hears the model's own answers.
# The encoder is frozen, and reads each question once for all runs.
# docs/tracks.md says more.
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
  test: coqa:dev[50:125]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
  memory: trail
  feedback: predicted
  history_tokens: 0
  marks: false
  recall_into: pointer
  kept_tokens: 288
  history_rate: 70
  distractors: 0
  training_turns: null
train:
  base: track_base
  epochs: 2
  batch_size: 1
  shapes: 2
  learning_rate: 7.0e-5

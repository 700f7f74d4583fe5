# grmr train track_base
#
# The scan reader with no history at all. The first run of a track trains it and keeps it in the
# cache, so you need not give this command. docs/tracks.md says more.
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
model:
  reader: scan
  encoder: deepset/tinyroberta-squad2
  memory: none
  history_tokens: 0
  marks: false
  distractors: 0
  training_tokens: 96
train:
  max_steps: 170
  learning_rate: 7.0e-5

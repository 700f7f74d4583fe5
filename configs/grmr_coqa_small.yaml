# grmr train grmr_coqa_small
#
# A narrower GRMR on about 5% of CoQA, which is downloaded. It needs spaCy's en_core_web_sm and
# en_core_web_lg. On as much other data, F1 was about 44, in 15 minutes or less on 2 cores.
# docs/results.md has the figures.
data:
  train: coqa:train[:330]
  dev: coqa:dev[:50]
features:
  vectors: en_core_web_lg
model:
  hidden: 64
  dropout: 0.3
train:
  epochs: 12
  batch_size: 4
  shapes: 6
  halve_after: [8, 10]
  average_decay: 0.99

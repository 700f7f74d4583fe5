# grmr train grmr_quac_small
#
# A narrower GRMR on about 5% of QuAC, which is downloaded. It needs spaCy's en_core_web_sm and
# en_core_web_lg. On as much other data, F1 was a little over 30, in 15 minutes or less on 2 cores.
# docs/results.md has the figures.
data:
  train: quac:train[:570]
  dev: quac:dev[:150]
features:
  vectors: en_core_web_lg
model:
  hidden: 64
  dropout: 0.3
train:
  epochs: 6
  batch_size: 4
  shapes: 6
  halve_after: [4, 5]
  average_decay: 0.99

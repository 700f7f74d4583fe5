# grmr train finetune --set train.init_from=MODEL --set data.train=mine.jsonl --workdir runs/mine
#
# Goes on from any model, such as a run or `ready`, with that model's settings and features.
# The learning rate is the reader's default. docs/own-data.md says more.
train:
  epochs: 3
  max_steps: null
  accumulate: 2 # So that the ready model is fine-tuned within 4 GB.
  warmup: 0.1
  schedule: linear

# grmr train ready
# grmr export runs/ready --out ready-model --weights adapters --set model.remat=turn --card ready.md
#
# Makes the model that ships, in under an hour on one core with bfloat16 instructions. Run it in the
# folder of the small splits, which docs/results.md describes, or name other data with --set.
# ready.md lies beside this file. With remat=turn, fine-tuning from the model takes less memory.
data:
  train: coqa/train.json
  dev: coqa/dev.json
model:
  reader: scan
  encoder: deepset/roberta-base-squad2@adc3b06f79f797d1c575d5479d6f5efe54a9e3b4
  adapters: 12
  kept_tokens: 320
  router_weight: 0
  training_tokens: 128
  training_turns: 3
  own_answers: 0.4
answers:
  # CoQA has few questions without an answer, so a tuned threshold would hardly ever say "unknown".
  unknown_threshold: -4
train:
  epochs: 1
  learning_rate: 5.0e-5

#!/usr/bin/env bash
# Fine-tune a model on your own file: examples/fine_tune.sh MODEL WORKDIR
# The three conversations in own.jsonl are model-written, and far too few to learn from.
set -euo pipefail
data="$(dirname "$0")/own.jsonl"

grmr train finetune --set "train.init_from=$1" --set "data.train=$data" --workdir "$2"
grmr predict "$2" --data "$data" --out "$2/answers.jsonl"
grmr score --data "$data" --predictions "$2/answers.jsonl"

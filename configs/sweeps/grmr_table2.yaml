# grmr sweep grmr_table2
#
# The GRMR paper's ablations, on all of CoQA. Add --config grmr_coqa_small for a CPU.
config: grmr_coqa
variants:
  - {name: GRMR, set: {model.memory: gated}, paper: 66.3}
  - {name: no question memory, set: {model.memory: no_question_memory}, paper: 66.1}
  - {name: no passage gate, set: {model.memory: no_passage_gate}, paper: 64.2}
  - {name: no passage memory, set: {model.memory: no_passage_memory}, paper: 61.8}
  - {name: no memory, set: {model.memory: none}, paper: 58.8}

# grmr sweep impfeat_table2
#
# The ImpFeat paper's comparison of history methods, on all of QuAC.
# Add --config impfeat_quac_small for a CPU.
config: impfeat_quac
variants:
  - {name: BERT, set: {model.history: none}, paper: 53.26} # At this batch size. Else 54.4.
  - {name: PHQA, set: {model.history: phqa}, paper: 62.0}
  - {name: PHA, set: {model.history: pha}, paper: 61.8}
  - {name: HAE, set: {model.history: hae}, paper: 63.1}
  - {name: PosHAE, set: {model.history: poshae}, paper: 64.7}
  - {name: Att_PHQA, set: {model.history: att_phqa}, paper: 54.3}
  - {name: Att_PHA, set: {model.history: att_pha, answers.max_tokens: 35}, paper: 62.48}
  - {name: ImpFeat with 11 turns, set: {model.history: impfeat, model.history_turns: 11}, paper: 63.02}
  - {name: ImpFeat with 4 turns, set: {model.history: impfeat}, paper: 63.67}

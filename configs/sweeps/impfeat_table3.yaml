# grmr sweep impfeat_table3
#
# The ImpFeat paper's ablation of feature selection, on all of QuAC.
# Add --config impfeat_quac_small for a CPU.
config: impfeat_quac
variants:
  - {name: ImpFeat, set: {model.selection: top}, paper: 63.67}
  - {name: no selection, set: {model.selection: "off"}, paper: 62.06}
  - {name: random selection, set: {model.selection: random}, paper: 23.75}

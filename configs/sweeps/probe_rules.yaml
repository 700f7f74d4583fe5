# grmr sweep probe_rules
#
# Every rule on the hard probe, with no memory as the floor. It downloads nothing.
config: hard_probe
grid:
  model.memory:
    [none, gated, no_question_memory, no_passage_gate, no_passage_memory, flow, slots, delta, trail]
seeds: [0, 1, 2]

group: numhal_countqa
task:
  - numhal_countqa_count
  - numhal_countqa_binary

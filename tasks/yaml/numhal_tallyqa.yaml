group: numhal_tallyqa
task:
  - numhal_tallyqa_count
  - numhal_tallyqa_binary

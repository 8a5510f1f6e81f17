group: numhal_public
task:
  - numhal_countbenchqa_count
  - numhal_countbenchqa_binary
  - numhal_pixmo_count
  - numhal_pixmo_binary
  - numhal_tallyqa_count
  - numhal_tallyqa_binary
  - numhal_countqa_count
  - numhal_countqa_binary

group: numhal_public_count
task:
  - numhal_countbenchqa_count
  - numhal_pixmo_count
  - numhal_tallyqa_count
  - numhal_countqa_count

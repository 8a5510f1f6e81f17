group: numhal_countbenchqa
task:
  - numhal_countbenchqa_count
  - numhal_countbenchqa_binary

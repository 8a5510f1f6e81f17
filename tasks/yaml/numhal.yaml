group: numhal
task:
  - numhal_count
  - numhal_binary
  - numhal_compare

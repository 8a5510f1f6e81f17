group: numhal_clear
task:
  - numhal_clear_count
  - numhal_clear_binary
  - numhal_clear_compare

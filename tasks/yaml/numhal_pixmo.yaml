group: numhal_pixmo
task:
  - numhal_pixmo_count
  - numhal_pixmo_binary

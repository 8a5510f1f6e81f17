group: numhal_all
task:
  - numhal_count
  - numhal_binary
  - numhal_compare
  - numhal_pope_random
  - numhal_pope_popular
  - numhal_pope_adversarial
  - numhal_zero
  - numhal_caption_short
  - numhal_caption_brief

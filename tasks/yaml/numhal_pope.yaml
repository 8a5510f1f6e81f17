group: numhal_pope
task:
  - numhal_pope_random
  - numhal_pope_popular
  - numhal_pope_adversarial

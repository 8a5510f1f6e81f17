group: numhal_pope_reworded
task:
  - numhal_pope_random_reworded
  - numhal_pope_popular_reworded
  - numhal_pope_adversarial_reworded

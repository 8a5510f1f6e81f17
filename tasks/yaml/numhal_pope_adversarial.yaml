include: _pope
task: numhal_pope_adversarial
numhal_task: numhal_pope_adversarial

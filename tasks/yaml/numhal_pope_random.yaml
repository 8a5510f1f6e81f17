include: _pope
task: numhal_pope_random
numhal_task: numhal_pope_random

include: _pope
task: numhal_pope_popular
numhal_task: numhal_pope_popular

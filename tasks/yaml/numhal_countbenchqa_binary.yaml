task: numhal_countbenchqa_binary
class: !function numhal.tasks.harness_task.NumhalTask
numhal_task: numhal_countbenchqa_binary

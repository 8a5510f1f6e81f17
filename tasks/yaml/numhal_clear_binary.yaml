task: numhal_clear_binary
class: !function numhal.tasks.harness_task.NumhalTask
numhal_task: numhal_clear_binary

task: numhal_pixmo_binary
class: !function numhal.tasks.harness_task.NumhalTask
numhal_task: numhal_pixmo_binary

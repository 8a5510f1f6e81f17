task: numhal_pixmo_count
class: !function numhal.tasks.harness_task.NumhalTask
numhal_task: numhal_pixmo_count

task: numhal_countqa_count
class: !function numhal.tasks.harness_task.NumhalTask
numhal_task: numhal_countqa_count

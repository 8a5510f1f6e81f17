include: _defaults
task: numhal_compare
dataset_name: compare
doc_to_text: question_open
doc_to_target: answer
process_results: !function numhal.tasks.functions.process_compare
metric_list:
  - metric: accuracy_open
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: accuracy_choice
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: inner_inconsistency_open
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: inner_inconsistency_choice
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: outer_inconsistency_open
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: outer_inconsistency_choice
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: unreadable_open
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: unreadable_choice
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: signature
    aggregation: !function numhal.tasks.functions.signature
    higher_is_better: null

include: _defaults
task: numhal_binary
dataset_name: binary
doc_to_text: question_truth
doc_to_target: count
process_results: !function numhal.tasks.functions.process_binary
metric_list:
  - metric: accuracy_truth
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: accuracy_own
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: accuracy_near
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: yes_ratio_truth
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: null
  - metric: yes_ratio_own
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: null
  - metric: yes_ratio_near
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: null
  - metric: inner_inconsistency
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: contradiction_rate
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: outer_inconsistency
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: unreadable
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: signature
    aggregation: !function numhal.tasks.functions.signature
    higher_is_better: null

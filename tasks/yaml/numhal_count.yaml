include: _defaults
task: numhal_count
dataset_name: count
doc_to_text: question
doc_to_target: answer
process_results: !function numhal.tasks.functions.process_count
metric_list:
  - metric: macro_f1
    aggregation: !function numhal.tasks.functions.macro_f1
    higher_is_better: true
  - metric: weighted_f1
    aggregation: !function numhal.tasks.functions.weighted_f1
    higher_is_better: true
  - metric: mae
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: accuracy
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: true
  - metric: bias
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: null
  - metric: unreadable
    aggregation: !function numhal.tasks.functions.mean
    higher_is_better: false
  - metric: signature
    aggregation: !function numhal.tasks.functions.signature
    higher_is_better: null

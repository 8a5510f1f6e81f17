include: _defaults
task: numhal_count
numhal_task: numhal_count
doc_to_text: question
doc_to_target: answer
higher_is_better:
  macro_f1: true
  weighted_f1: true
  accuracy: true
  mae: false
  unreadable: false

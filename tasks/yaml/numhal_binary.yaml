include: _defaults
task: numhal_binary
numhal_task: numhal_binary
doc_to_text: question_truth
doc_to_target: count
higher_is_better:
  accuracy_truth: true
  accuracy_own: true
  accuracy_near: true
  inner_inconsistency: false
  contradiction_rate: false
  outer_inconsistency: false
  unreadable: false

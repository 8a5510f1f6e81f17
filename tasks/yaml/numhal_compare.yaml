include: _defaults
task: numhal_compare
numhal_task: numhal_compare
doc_to_text: question_open
doc_to_target: answer
higher_is_better:
  accuracy_open: true
  accuracy_choice: true
  inner_inconsistency_open: false
  inner_inconsistency_choice: false
  outer_inconsistency_open: false
  outer_inconsistency_choice: false
  unreadable_open: false
  unreadable_choice: false

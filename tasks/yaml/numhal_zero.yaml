include: _defaults
task: numhal_zero
numhal_task: numhal_zero
doc_to_text: question
doc_to_target: answer
higher_is_better:
  accuracy_random: true
  accuracy_popular: true
  accuracy_adversarial: true
  contradiction_rate: false
  unreadable: false

include: _defaults
task: numhal_compare
numhal_task: numhal_compare
doc_to_text: question_open
doc_to_target: answer

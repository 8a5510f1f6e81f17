include: _defaults
task: numhal_zero
numhal_task: numhal_zero
doc_to_text: question
doc_to_target: answer

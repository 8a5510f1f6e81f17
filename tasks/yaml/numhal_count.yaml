include: _defaults
task: numhal_count
numhal_task: numhal_count
doc_to_text: question
doc_to_target: answer

include: _defaults
task: numhal_binary
numhal_task: numhal_binary
doc_to_text: question_truth
doc_to_target: count

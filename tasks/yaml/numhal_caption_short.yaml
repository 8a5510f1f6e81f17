include: _caption
task: numhal_caption_short
numhal_task: numhal_caption_short
doc_to_text: question_short

include: _caption
task: numhal_caption_brief
numhal_task: numhal_caption_brief
doc_to_text: question_brief

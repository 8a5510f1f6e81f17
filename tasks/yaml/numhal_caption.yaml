group: numhal_caption
task:
  - numhal_caption_short
  - numhal_caption_brief

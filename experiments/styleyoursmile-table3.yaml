# StyleYourSmile, Table 3: its two ablations, and our guided form.
format: 1
extends: styleyoursmile.yaml
variants:
  c1_style_to_unet: {model.style_to: unet}
  c2_no_lora: {model.lora_rank: 0}
  guided: {model.guide: plain_warp, model.steps: null, model.guidance: null}

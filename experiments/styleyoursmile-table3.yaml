# StyleYourSmile, Table 3, and our guided form. docs/diffusion.md says how to lay out data/.
# `vars.scale=pocket` runs it on a processor. Two of its rows are shared with Table 2.
format: 1
task: retarget
vars:
  scale: paper
  at: ${vars.${vars.scale}}
  # mediapipe is the fairer judge, where you have its file.
  judge: facemesh
  recogniser: ${vars.at.recogniser}
  paper:
    base: stable-diffusion-v1-5/stable-diffusion-v1-5
    size: 512
    subjects: 20
    clips: 3
    frames: 10
    augmenter: styleinject
    style: {type: clip, model: ViT-L-14}
    recogniser: {type: arcface, model: antelopev2}
    sampling: {steps: 25, guidance: 5}
    train: {steps: 40000, batch: 4, rate: 0.0001, warmup: 0, decay_after: 40000, per_clip: null}
  pocket:
    base: pocket
    size: 256
    subjects: 8
    clips: 1
    frames: 5
    augmenter: styleverse
    style: dinov2
    recogniser: dinov2
    sampling: {steps: 8, guidance: 1}
    train: {steps: 2000, batch: 4, rate: 0.001, warmup: 30, decay_after: 300, per_clip: 2}
data:
  root: ../data/test_subjects
  size: ${vars.at.size}
  limit: ${vars.at.subjects}
  clips: ${vars.at.clips}
  frames: ${vars.at.frames}
  augment: {model: "${vars.at.augmenter}", styles: ../data/test_styles}
model:
  type: sd_controlnet
  base: ${vars.at.base}
  style: ${vars.at.style}
  guide: null
  steps: ${vars.at.sampling.steps}
  guidance: ${vars.at.sampling.guidance}
train:
  data: ../data/train_subjects
  augment:
    model: ${vars.at.augmenter}
    styles: ../data/train_styles
    frames: 10
    per_clip: ${vars.at.train.per_clip}
  init: scratch
  steps: ${vars.at.train.steps}
  batch: ${vars.at.train.batch}
  learning_rate: ${vars.at.train.rate}
  warmup: ${vars.at.train.warmup}
  decay_after: ${vars.at.train.decay_after}
  ema: 0.995
metrics:
  - {type: cs_id, encoder: "${vars.recogniser}", tracker: "${vars.judge}"}
  - {type: expression, tracker: "${vars.judge}"}
  - artfid
variants:
  styleyoursmile: {}
  c1_style_to_unet: {model.style_to: unet}
  c2_no_lora: {model.lora_rank: 0}
  guided: {model.guide: warp, model.steps: null, model.guidance: null}

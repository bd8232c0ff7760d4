# StyleYourSmile's generator, as the paper trains and measures it. Tables 2 and 3 extend this file.
# docs/papers.md says how to lay out data/.
format: 1
task: retarget
vars:
  judge: facemesh  # mediapipe is the fairer one, where you have its file
  recogniser: {type: arcface, model: antelopev2}
  inception: {type: inception, trained: art}
  lpips: {type: lpips, backbone: alex}
  augmenter: styleinject
data:
  root: ../data/test_subjects
  size: 512
  limit: 20
  augment: {model: "${vars.augmenter}", styles: ../data/test_styles}
model:
  type: sd_controlnet
  base: stable-diffusion-v1-5/stable-diffusion-v1-5
  style: {type: clip, model: ViT-L-14}
  guide: null
train:
  data: ../data/train_subjects
  augment: {model: "${vars.augmenter}", styles: ../data/train_styles, frames: 10}
  init: scratch
  steps: 40000
  batch: 4
  learning_rate: 0.0001
  warmup: 0
  decay_after: 40000
  ema: 0.995
metrics:
  - psnr
  - ${vars.lpips}
  - {type: cs_id, encoder: "${vars.recogniser}", tracker: "${vars.judge}"}
  - {type: expression, tracker: "${vars.judge}"}
  - {type: pose, tracker: "${vars.judge}"}
  - {type: artfid, encoder: "${vars.inception}", content: "${vars.lpips}"}
variants:
  styleyoursmile: {}

scales:
  quick:  # on the shipped base, with networks that every install can download
    vars: {recogniser: dinov2, inception: inception, lpips: lpips, augmenter: styleverse}
    data: {size: 256, limit: 8, clips: 1, frames: 5}
    model: {base: pocket, style: dinov2, steps: 4, guidance: 1}
    train: {steps: 1500, learning_rate: 0.002, warmup: 30, decay_after: 300, augment.per_clip: 2}
  judged:  # needs sface.onnx and face_landmarker.task
    vars: {recogniser: {type: arcface, model: sface.onnx}, judge: mediapipe}

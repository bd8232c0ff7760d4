# After `sys-run init` in this folder: sys-run grading.yaml
format: 1
task: stylize
data: {root: samples/test, sources: [photo], references: 2}
train: {data: samples/train, steps: 1000}
metrics:
  - {type: kid, encoder: palette}
  - ssim
variants:
  grade: {model: grade}
  three_bands: {model: {type: grade, encoder: {type: palette, bands: 3}}}
  adain: {model: adain, train: null}

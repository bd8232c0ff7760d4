# The shipped restyling models: sys-run benchmarks/restyling.yaml data.root=FACES_TEST
# SANet and WCT come from `sys-run train experiments/recipes/baselines.yaml train.steps=700`.
format: 1
data: {root: ../data/faces_test, sources: [photo]}
vars:
  sface: {type: arcface, model: sface.onnx}
  baselines: ../runs/baselines/models
metrics:
  - kid
  - {type: kid, encoder: dinov2}
  - lpips
  - {type: id_style, encoder: "${vars.sface}"}
  - {type: id_content, encoder: "${vars.sface}"}
  - {type: id_content, encoder: dinov2}  # SFace was in Styleverse's loss
variants:
  styleverse: {}
  adain: {model: adain}
  adaattn: {model: adaattn}
  sanet: {model: {weights: "${vars.baselines}/sanet"}}
  wct: {model: {weights: "${vars.baselines}/wct"}}

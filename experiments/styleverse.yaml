# Styleverse, as the paper trains and measures it. Each of its tables and figures extends this file.
# docs/papers.md says how to lay out data/.
format: 1
extends: paper-recipe.yaml
vars:
  recogniser: arcface
  inception: {type: inception, trained: standard}
  fid_minimum: 100
  vgg: {type: vgg, backbone: vgg19, layers: [relu4_1], deviations: false, size: 256}
data: {root: ../data/faces_test, limit: 10}
train: {data: ../data/faces}
metrics:
  - {type: fid, encoder: "${vars.inception}", minimum: "${vars.fid_minimum}"}
  - {type: kid, encoder: "${vars.inception}"}
  - niqe
  - {type: id_style, encoder: "${vars.recogniser}"}
  - {type: id_content, encoder: "${vars.recogniser}"}
variants:
  styleverse: {}

scales:
  quick:  # the shipped model's layers and losses, from nothing, with networks that can be downloaded
    vars: {recogniser: dinov2, inception: inception, fid_minimum: 5, vgg: vgg}
    data: {size: 192, limit: 2}
    model: {type: styleverse, copy_steps: 20}
    train: {steps: 200, batch: 2, learning_rate: null, decay_after: 200, ema: 0.99}
    train.parts: {lightcnn.steps: 200, arcface_domains.steps: 50, clip_domains.steps: 30}
  judged:  # needs sface.onnx
    vars.recogniser: {type: arcface, model: sface.onnx}

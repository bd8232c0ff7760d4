# Styleverse, Figures 11 and 19: guided backpropagation maps of the encoders, in the report's
# "Side by side". `on_face`, which is not in the paper, puts a figure on where they look.
format: 1
task: stylize
data: {root: ../data/faces_test, limit: 10}
model: guided_backprop
train: {data: ../data/faces, parts: {lightcnn: {steps: 5000}}}
metrics: [on_face]
variants:
  lightcnn: {model.encoder: {type: lightcnn, width: 48}}
  arcface: {model.encoder: arcface}
  vgg: {model.encoder: {type: vgg, backbone: vgg19, layers: [relu4_1], deviations: false, size: 256}}
  clip: {model.encoder: clip}

scales:
  quick:
    data.limit: 2
    train: null
    variants.lightcnn: {model.encoder: lightcnn}
    variants.arcface.skip: it needs insightface's buffalo_l
    variants.vgg.model.encoder.backbone: vgg16
  judged:
    variants.sface: {model.encoder: {type: arcface, model: sface.onnx}}

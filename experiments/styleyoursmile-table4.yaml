# StyleYourSmile, Table 4: style transfer methods as augmenters, for quality and time.
format: 1
extends: styleid-benchmark.yaml
vars:
  adain: {type: adain, backbone: vgg19, width: 64, crop: 256}
  adaattn:
    {type: adaattn, backbone: vgg19, width: 64, key_width: null, merge: true, crop: 256, colour_weight: 0}
  adaconv: {type: adaconv, backbone: vgg19, width: 64, style_width: 512, crop: 256, colour_weight: 0}
train:
  data: ../data/style_transfer_train
  init: scratch
  steps: 160000
  batch: 8
  learning_rate: 0.0001
  decay_after: 20000
variants:
  styleinject: {}
  adain: {model: "${vars.adain}"}
  adaattn: {model: "${vars.adaattn}"}
  adaconv: {model: "${vars.adaconv}"}
  diffstyle: {model: {type: diffstyle, base: "${vars.base}", steps: "${vars.steps}"}}

scales:
  quick:  # the shipped weights, trained on
    vars:
      adain: {type: adain, colour_weight: 30}
      adaattn: {type: adaattn, copy_steps: 0}
      adaconv: {type: adaconv, copy_steps: 0}
    train: {init: shipped, steps: 200, batch: 4, learning_rate: null}

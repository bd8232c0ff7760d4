# Styleverse, Table 1: methods by domain, in domains.md. For WCT², AAMS, DSTN, UGATIT or DVG, run
# the tool on the pairs of `--export`, and add `NAME: {precomputed: FOLDER}`.
format: 1
extends: styleverse.yaml
vars:
  avatarnet: {type: avatarnet, backbone: vgg19, width: 64, crop: null}
  wct: {type: wct, backbone: vgg19, width: 64, levels: 5, crop: null}
  adain: {type: adain, backbone: vgg19, width: 64, crop: null}
  sanet: {type: sanet, backbone: vgg19, width: 64, key_width: 512, merge: true, crop: null, colour_weight: 0}
  rate: 0.0001
variants:
  avatarnet: {model: "${vars.avatarnet}", train.learning_rate: "${vars.rate}"}
  wct: {model: "${vars.wct}", train.learning_rate: "${vars.rate}"}
  adain: {model: "${vars.adain}", train.learning_rate: "${vars.rate}"}
  sanet: {model: "${vars.sanet}", train.learning_rate: "${vars.rate}"}

scales:
  quick:  # from the shipped weights, as so few steps from nothing give the baselines no pictures
    train.init: shipped
    model.copy_steps: 0
    vars:
      avatarnet: {type: avatarnet, crop: null}
      wct: {type: wct, crop: null}
      adain: {type: adain, crop: null, colour_weight: 30}
      sanet: {type: sanet, crop: null, copy_steps: 0}
      rate: null

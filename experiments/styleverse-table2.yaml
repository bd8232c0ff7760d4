# Styleverse, Table 2: recognisers as encoders, and the CLIP text loss.
# A name gives the diversity encoder, then the distinctive one. 1 is as published, 2 tuned on domains.
format: 1
extends: styleverse.yaml
variants:
  vgg_arc2: {model: {distinctive: arcface_domains, psu: arcface_domains}}
  arc1_lightcnn: {model.diversity: arcface}
  arc1_arc2: {model: {diversity: arcface, distinctive: arcface_domains, psu: arcface_domains}}
  arc1: {model: {diversity: null, distinctive: arcface, psu: arcface}}
  with_clip_loss: {model.psu_text: clip_domains}

scales:
  quick:
    variants.vgg_arc2.skip: &no_pack it needs insightface's buffalo_l
    variants.arc1_lightcnn.skip: *no_pack
    variants.arc1_arc2.skip: *no_pack
    variants.arc1.skip: *no_pack
    variants.dinov2_lightcnn: {model.diversity: dinov2}
  judged:  # SFace in ArcFace's places
    variants.vgg_sface2:
      model: {distinctive: &sface2 {type: arcface_domains, model: sface.onnx}, psu: *sface2}
    variants.sface1:
      model: {diversity: null, distinctive: &sface1 {type: arcface, model: sface.onnx}, psu: *sface1}

# Every built-in plugin. The fields are those of sys_core.Component.

- kind: generator
  name: styleverse
  target: sys_plugins.generators.styleverse.model:Styleverse
  summary: Restyles a face into another domain and keeps the person.
  weights: shipped, and timm/vgg16.tv_in1k
  terms: &shipped_terms shipped weights for research use only; VGG-16 BSD-3-Clause
  shipped: styleverse/model.safetensors
  slots: {distinctive: lightcnn, diversity: vgg, psu: lightcnn}
  default_for: [stylize]

- kind: generator
  name: warp
  target: sys_plugins.generators.warp.model:Warp
  summary: Moves a portrait's own pixels on a 3D mesh and mends them with a small network.
  weights: shipped
  terms: research use only
  shipped: warp/model.safetensors
  slots: {tracker: facemesh, reader: {type: facemesh, mirror: false}}
  default_for: [retarget]

- kind: generator
  name: plain_warp
  target: sys_plugins.generators.warp.plain:PlainWarp
  summary: The mesh of warp alone, which is faster and has nothing to train.
  weights: shipped
  terms: research use only
  slots: {tracker: facemesh}

- kind: generator
  name: sd_controlnet
  target: sys_plugins.generators.sd_controlnet.model:SdControlNet
  summary: StyleYourSmile's generator, a ControlNet and LoRA on a diffusion base.
  weights: shipped for the base pocket, and facebook/dinov2-small
  terms: shipped weights for research use only; DINOv2 Apache-2.0; a base has its own
  shipped: sd_controlnet/model.safetensors
  slots: {identity: arcface, style: clip, tracker: facemesh}
  presets:
    base:
      pocket:
        identity: dinov2
        style: dinov2
        guide: plain_warp
        lora_kernels: true
        lora_rank: 8
        condition_widths: [8, 16, 32, 64]
        feature_weight: 3
        crowding: 4
        unstyled: 0.3
        sources: 1
        muon: true

- kind: generator
  name: still
  target: sys_plugins.generators.still:Still
  summary: Leaves the source as it is; the floor of a retargeting table.
  default_for: [retarget floor]

- kind: generator
  name: guided_backprop
  target: sys_plugins.generators.guided_backprop:GuidedBackprop
  summary: Draws which pixels of the source move a style encoder.
  slots: {encoder: lightcnn}

- kind: base
  name: pocket
  target: sys_plugins.bases.pocket.model:Pocket
  summary: A small latent diffusion base, 256 px; `base=pocket` names the shipped one.
  weights: shipped, as a diffusers folder
  terms: research use only

- kind: tracker
  name: facemesh
  target: sys_plugins.trackers.facemesh.model:FaceMesh
  summary: Finds photographed, painted and drawn faces; 478 points, expression and a mask.
  weights: shipped
  terms: research use only
  shipped: facemesh/model.safetensors
  default_for: [faces]

- kind: tracker
  name: mediapipe
  target: sys_plugins.trackers.mediapipe:MediaPipe
  summary: The networks of Google's Face Landmarker, under LiteRT.
  weights: face_landmarker.task, from Google
  terms: Apache-2.0
  extra: mediapipe

- kind: tracker
  name: insightface
  target: sys_plugins.trackers.insightface:InsightFace
  summary: An insightface pack's detector and 68 3D landmarks.
  weights: an insightface pack
  terms: insightface packs are non-commercial
  extra: insightface

- kind: style_transfer
  name: styleinject
  target: sys_plugins.style_transfer.styleinject:StyleInject
  summary: Injects a style's keys and values into a diffusion base; needs no training.
  weights: stable-diffusion-v1-5/stable-diffusion-v1-5, or the shipped pocket
  terms: CreativeML OpenRAIL-M; pocket for research use only
  presets: &exact_inversion {base: {pocket: {look_ahead: true}}}
  default_for: [augment]

- kind: style_transfer
  name: adain
  target: sys_plugins.style_transfer.adain:AdaIn
  summary: Matches VGG channel moments and decodes them; the baseline.
  weights: shipped, and timm/vgg16.tv_in1k
  terms: *shipped_terms
  shipped: adain/model.safetensors

- kind: style_transfer
  name: adaattn
  target: sys_plugins.style_transfer.adaattn:AdaAttN
  summary: AdaIN at each place, with moments chosen by attention.
  weights: shipped, and timm/vgg16.tv_in1k
  terms: *shipped_terms
  shipped: adaattn/model.safetensors

- &baseline
  kind: style_transfer
  name: sanet
  target: sys_plugins.style_transfer.sanet:SaNet
  summary: Adds the style's features to the content's by attention.
  weights: trained on first use, from adain's shipped decoder; and timm/vgg16.tv_in1k
  terms: *shipped_terms
  shipped: adain/model.safetensors
- <<: *baseline
  name: adaconv
  target: sys_plugins.style_transfer.adaconv:AdaConv
  summary: Convolves the content with kernels that the style predicts.
- <<: *baseline
  name: wct
  target: sys_plugins.style_transfer.wct:Wct
  summary: Matches the covariance of VGG features, level by level.
- <<: *baseline
  name: avatarnet
  target: sys_plugins.style_transfer.avatarnet:AvatarNet
  summary: Swaps whitened patches of features for the style's.

- kind: style_transfer
  name: diffstyle
  target: sys_plugins.style_transfer.diffstyle:DiffStyle
  summary: An adaptation of DiffStyle; injects content at a latent UNet's bottleneck.
  weights: stable-diffusion-v1-5/stable-diffusion-v1-5, or the shipped pocket
  terms: CreativeML OpenRAIL-M; pocket for research use only
  presets: *exact_inversion

- kind: style_encoder
  name: vgg
  target: sys_plugins.encoders.vgg:VggStyle
  summary: Pooled VGG features; Styleverse's z_DIV.
  weights: timm/vgg16.tv_in1k, or timm/vgg19.tv_in1k
  terms: BSD-3-Clause

- kind: style_encoder
  name: lightcnn
  target: sys_plugins.encoders.lightcnn:LightCnnDomains
  summary: LightCNN trained to tell domains apart; Styleverse's z_DS.
  weights: shipped
  terms: research use only
  shipped: styleverse/distinctive.safetensors

- kind: identity_encoder
  name: lightcnn
  target: sys_plugins.encoders.lightcnn:LightCnnIdentity
  summary: The published LightCNN face recogniser.
  weights: a checkpoint from github.com/AlfredXiangWu/LightCNN
  terms: see the publisher

- &dinov2
  kind: style_encoder
  name: dinov2
  target: sys_plugins.encoders.dinov2:DinoV2
  summary: DINOv2's general-purpose features.
  weights: facebook/dinov2-small
  terms: Apache-2.0
- {<<: *dinov2, kind: identity_encoder}

- &clip
  kind: style_encoder
  name: clip
  target: sys_plugins.encoders.clip:Clip
  summary: CLIP's picture and text embeddings, through open_clip.
  weights: timm/vit_base_patch32_clip_224.openai, or another open_clip ViT
  terms: see the publisher
  extra: clip
- <<: *clip
  name: clip_domains
  target: sys_plugins.encoders.clip:ClipDomains
  summary: CLIP, trained on to match pictures with their domains' names.

- &arcface
  kind: style_encoder
  name: arcface
  target: sys_plugins.encoders.arcface:ArcFace
  summary: An insightface pack's recogniser, or any ONNX file like it.
  weights: an insightface pack, or an ONNX file
  terms: insightface packs are non-commercial
  extra: arcface
- {<<: *arcface, kind: identity_encoder}
- <<: *arcface
  name: arcface_domains
  target: sys_plugins.encoders.arcface:ArcFaceDomains
  summary: That recogniser, trained on to tell domains apart.

- kind: style_encoder
  name: inception
  target: sys_plugins.encoders.inception:Inception
  summary: Inception-v3's pooled features, for FID and KID.
  weights: timm/inception_v3.tv_in1k; or the standard FID weights, or ArtFID's
  terms: Apache-2.0; for the others see the publisher

- kind: metric
  name: fid
  target: sys_plugins.metrics.distribution:Fid
  summary: Fréchet distance from a domain's real pictures.
  slots: {encoder: inception}
  default_for: [score]

- kind: metric
  name: artfid
  target: sys_plugins.metrics.distribution:ArtFid
  summary: Content kept and style gained, as one figure.
  slots: {encoder: inception, content: lpips}

- kind: metric
  name: kid
  target: sys_plugins.metrics.distribution:Kid
  summary: Kernel distance from a domain's real pictures; unbiased on small sets.
  slots: {encoder: inception}
  default_for: [stylize, score]

- kind: metric
  name: niqe
  target: sys_plugins.metrics.niqe:Niqe
  summary: Distance from natural pictures' statistics; needs no reference.
  weights: shipped, from MMagic
  terms: Apache-2.0
  default_for: [score]

- kind: metric
  name: lpips
  target: sys_plugins.metrics.lpips:Lpips
  summary: Perceptual distance from the source.
  weights: timm/vgg16.tv_in1k, and the heads in the lpips package
  terms: BSD-3-Clause; BSD-2-Clause
  default_for: [score]

- kind: metric
  name: id_style
  target: sys_plugins.metrics.identity:IdStyle
  summary: Identity distance from the reference.
  slots: {encoder: dinov2}
  default_for: [stylize]

- kind: metric
  name: id_content
  target: sys_plugins.metrics.identity:IdContent
  summary: Identity distance from the source.
  slots: {encoder: dinov2}
  default_for: [stylize]

- kind: metric
  name: on_face
  target: sys_plugins.metrics.on_face:OnFace
  summary: How much of a map's brightness lies on the source's face.
  slots: {tracker: facemesh}

- kind: metric
  name: psnr
  target: sys_plugins.metrics.pixels:Psnr
  summary: Peak signal-to-noise ratio against the true frame.
  default_for: [retarget, score]

- kind: metric
  name: ssim
  target: sys_plugins.metrics.pixels:Ssim
  summary: Structural similarity to the true frame.
  default_for: [retarget, score]

- kind: metric
  name: cs_id
  target: sys_plugins.metrics.retargeting:CsId
  summary: Identity similarity to the source.
  slots: {encoder: dinov2, tracker: facemesh}
  default_for: [retarget]

- kind: metric
  name: expression
  target: sys_plugins.metrics.retargeting:ExpressionError
  summary: Distance from the driver's expression coefficients.
  slots: {tracker: facemesh}
  default_for: [retarget]

- kind: metric
  name: pose
  target: sys_plugins.metrics.retargeting:PoseError
  summary: Distance from the driver's head pose, in degrees.
  slots: {tracker: facemesh}
  default_for: [retarget]

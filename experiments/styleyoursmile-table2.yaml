# StyleYourSmile, Table 2: retargeting methods. For HyperReenact, ROME, Arc2Face, DiffusionRig or
# LivePortrait, run the tool on the pairs of `--export`, and add `NAME: {precomputed: FOLDER}`.
format: 1
extends: styleyoursmile.yaml
variants:
  guided: {model.guide: plain_warp, model.steps: null, model.guidance: null}
  warp: {model: warp, train: null}

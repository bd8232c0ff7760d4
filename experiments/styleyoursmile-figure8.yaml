# StyleYourSmile, Figure 8: ArtFID against gamma.
format: 1
extends: styleid-benchmark.yaml
sweep: {model.gamma: [0.3, 0.6, 0.8, 1.0]}

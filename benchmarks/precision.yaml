# What bf16 does to a table: sys-run benchmarks/precision.yaml data.root=FACES
format: 1
data: {root: ../samples/test, sources: [photo], limit: 6}
metrics: [kid, lpips, id_style, id_content]
variants:
  styleverse: {}
  adain: {model: adain}
  adaattn: {model: adaattn}
sweep: {precision: [fp32, bf16]}

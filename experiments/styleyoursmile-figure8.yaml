# StyleYourSmile, Figure 8: ArtFID against gamma. `vars.scale=pocket` runs it on a processor.
# data/style_transfer holds the folders content and style; StyleID's benchmark has 20 and 40 pictures.
format: 1
task: stylize
vars:
  scale: paper
  at: ${vars.${vars.scale}}
  paper: {base: stable-diffusion-v1-5/stable-diffusion-v1-5, size: 512, steps: 50, references: 40}
  pocket: {base: pocket, size: 256, steps: 20, references: 2}
data:
  root: ../data/style_transfer
  size: ${vars.at.size}
  sources: [content]
  targets: [style]
  references: ${vars.at.references}
model: {type: styleinject, base: "${vars.at.base}", steps: "${vars.at.steps}"}
metrics: [artfid, lpips, {type: fid, minimum: 20}]
sweep: {model.gamma: [0.3, 0.6, 0.8, 1.0]}

# StyleID's benchmark: 20 contents by 40 styles. StyleYourSmile's Table 4 and Figure 8 extend this file.
format: 1
task: stylize
vars:
  base: stable-diffusion-v1-5/stable-diffusion-v1-5
  steps: 50
  inception: {type: inception, trained: art}
  lpips: {type: lpips, backbone: alex}
data: {root: ../data/style_transfer, size: 512, sources: [content], targets: [style], references: 40}
model: {type: styleinject, base: "${vars.base}", steps: "${vars.steps}"}
metrics:
  - {type: artfid, encoder: "${vars.inception}", content: "${vars.lpips}"}
  - {type: fid, encoder: "${vars.inception}", minimum: 20}
  - ${vars.lpips}

scales:
  quick:
    vars: {base: pocket, steps: 20, inception: inception, lpips: lpips}
    data: {size: 256, references: 2}

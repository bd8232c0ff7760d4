# Styleverse, Tables 3 and 6: each content domain in each style, with means and ranks, in domains.md.
format: 1
extends: styleverse.yaml
data: {by_source: true, limit: 100}
metrics:
  - {type: fid, encoder: "${vars.inception}", minimum: "${vars.fid_minimum}"}
  - {type: kid, encoder: "${vars.inception}"}
  - niqe

scales:
  quick: {data.limit: 5}

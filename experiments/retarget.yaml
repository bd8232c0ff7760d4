# StyleYourSmile's evaluation protocol, on talking-head videos of your own:
#
#     sys-run prepare my_videos -o data/subjects
#     sys-run experiments/retarget.yaml
#
# A row for the still source is always added, as the floor.
format: 1
task: retarget
data: {root: ../data/subjects, limit: 20, clips: 3, frames: 10}
model: warp
variants: {warp: {}}
vars:
  # Both come without further files. Fairer judges are `mediapipe`, which `warp` does not use,
  # and `arcface`, which is a face recogniser.
  judge: facemesh
  recogniser: dinov2
metrics:
  - psnr
  - ssim
  - {type: cs_id, encoder: "${vars.recogniser}", tracker: "${vars.judge}"}
  - {type: expression, tracker: "${vars.judge}"}
  - {type: pose, tracker: "${vars.judge}"}

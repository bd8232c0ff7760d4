"""The contract of `FaceTracker`."""

import math

import torch
from torch import Tensor

from sys_core.faces import regions
from sys_core.faces.finding import find_faces
from sys_core.faces.pose import mean_face
from sys_core.faces.topology import EXPRESSIONS, POINTS
from sys_core.interfaces import FaceTracker
from sys_core.testing import clauses as common
from sys_core.testing.clauses import ODD, Clauses, require, require_shape, require_within


def clauses(tracker: FaceTracker) -> Clauses:
    views, crops = common.sources(tracker.view_size), common.sources(tracker.crop_size)

    @torch.no_grad()
    def detects() -> None:
        require(len(found := tracker.detect(views)) == 2, "it needs an entry for each view")
        for places, scores in found:
            require_shape(places, None, 2)
            require(places.is_complex(), "regions are complex: see sys_core.faces.regions")
            require_shape(scores, len(places))
            require_within(scores, 0, 1)

    def best_scores(views: Tensor) -> Tensor:
        return torch.tensor(
            [max(scores.tolist(), default=0.0) for _, scores in tracker.detect(views)]
        )

    @torch.no_grad()
    def measures() -> None:
        landmarks, presence = tracker.measure(crops)
        require_shape(landmarks, 2, POINTS, 3)
        require_within(landmarks[..., :2], -2, 2)  # the crop's own coordinates, not pixels
        require_shape(presence, 2)
        require_within(presence, 0, 1)

    def searches_odd_pictures() -> None:
        for face in find_faces(tracker, common.sources(ODD)[0]):
            require_within(face.landmarks, -math.inf, math.inf)

    @torch.no_grad()
    def gives_expression() -> None:
        landmarks = regions.out_of(mean_face(), regions.whole(256, 256))
        require_shape(
            values := tracker.expression(torch.stack([landmarks] * 2)), 2, len(EXPRESSIONS)
        )
        require_within(values, 0, 1)

    @torch.no_grad()
    def gives_foreground() -> None:
        require_shape(mask := tracker.foreground(common.sources()), 2, 1, 256, 256)
        require_within(mask, 0, 1)

    found: Clauses = {"detect": detects, "measure": measures, "odd sizes": searches_odd_pictures}
    found |= {f"detect's {k}": x for k, x in common.of_function(best_scores, [views]).items()}
    found |= common.of_function(lambda crops: tracker.measure(crops)[0], [crops])
    found |= {"expression": gives_expression} if tracker.gives_expression else {}
    return found | ({"foreground": gives_foreground} if tracker.gives_foreground else {})

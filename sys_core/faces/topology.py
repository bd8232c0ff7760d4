"""What MediaPipe's 478 points and 52 expression coefficients are. Imports no torch.

Pairs come in the picture's order: first the one on its left, which is the person's right.
"""

from typing import NamedTuple

POINTS = 478


class Opening(NamedTuple):
    """Two edges from the picture's left to its right, which share their first and last points."""

    upper: list[int]
    lower: list[int]

    @property
    def outline(self) -> list[int]:
        return [*self.upper, *self.lower[-2:0:-1]]


# fmt: off
EYES = (
    Opening([33, 246, 161, 160, 159, 158, 157, 173, 133],
            [33, 7, 163, 144, 145, 153, 154, 155, 133]),
    Opening([362, 398, 384, 385, 386, 387, 388, 466, 263],
            [362, 382, 381, 380, 374, 373, 390, 249, 263]),
)
LASHES = (
    Opening([130, 247, 30, 29, 27, 28, 56, 190, 243], [130, 25, 110, 24, 23, 22, 26, 112, 243]),
    Opening([463, 414, 286, 258, 257, 259, 260, 467, 359],
            [463, 341, 256, 252, 253, 254, 339, 255, 359]),
)
"""The ring of points just outside each eye."""
IRISES = ([468, 469, 470, 471, 472], [473, 474, 475, 476, 477])
"""The centre, then four points of the rim."""
BROWS = (
    [70, 63, 105, 66, 107, 55, 65, 52, 53, 46],
    [336, 296, 334, 293, 300, 276, 283, 282, 295, 285],
)
MOUTH = Opening([78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308],
                [78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308])
LIPS = Opening([61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291],
               [61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291])
LIP_RINGS = (
    MOUTH,
    Opening([62, 183, 42, 41, 38, 12, 268, 271, 272, 407, 292],
            [62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292]),
    Opening([76, 184, 74, 73, 72, 11, 302, 303, 304, 408, 306],
            [76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306]),
    LIPS,
)
NOSE_TIP, CHIN = 1, 152
NOSE = [168, 6, 197, 195, 5, 4, 1, 19, 94, 2]
NOSTRILS = [64, 98, 97, 2, 326, 327, 294]
OVAL = [
    10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377,
    152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109,
]
SKULL = [
    4, 6, 10, 33, 54, 67, 117, 119, 121, 127, 133, 143, 168, 195, 198, 234,
    263, 284, 297, 346, 348, 350, 356, 362, 372, 420, 454,
]
"""Points that expressions hardly move."""
IBUG = [
    127, 234, 93, 132, 58, 136, 150, 176, 152, 400, 379, 365, 288, 361, 323, 454, 356,
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 75, 97, 2, 326, 305,
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87,
]
"""The nearest point to each of iBUG's 68."""

EXPRESSIONS = [
    "_neutral", "browDownLeft", "browDownRight", "browInnerUp", "browOuterUpLeft",
    "browOuterUpRight", "cheekPuff", "cheekSquintLeft", "cheekSquintRight", "eyeBlinkLeft",
    "eyeBlinkRight", "eyeLookDownLeft", "eyeLookDownRight", "eyeLookInLeft", "eyeLookInRight",
    "eyeLookOutLeft", "eyeLookOutRight", "eyeLookUpLeft", "eyeLookUpRight", "eyeSquintLeft",
    "eyeSquintRight", "eyeWideLeft", "eyeWideRight", "jawForward", "jawLeft", "jawOpen", "jawRight",
    "mouthClose", "mouthDimpleLeft", "mouthDimpleRight", "mouthFrownLeft", "mouthFrownRight",
    "mouthFunnel", "mouthLeft", "mouthLowerDownLeft", "mouthLowerDownRight", "mouthPressLeft",
    "mouthPressRight", "mouthPucker", "mouthRight", "mouthRollLower", "mouthRollUpper",
    "mouthShrugLower", "mouthShrugUpper", "mouthSmileLeft", "mouthSmileRight", "mouthStretchLeft",
    "mouthStretchRight", "mouthUpperUpLeft", "mouthUpperUpRight", "noseSneerLeft", "noseSneerRight",
]
"""Left and right are the person's."""
# fmt: on

"""Faces in pictures: their record and geometry, and finding, following and cropping them."""

from sys_core.faces.crops import recrop, resize
from sys_core.faces.record import Face
from sys_core.faces.regions import ARCFACE_POINTS, STANDARD_POINTS, Points

__all__ = ["ARCFACE_POINTS", "STANDARD_POINTS", "Face", "Points", "recrop", "resize"]

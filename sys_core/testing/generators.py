"""The contract of `Generator`, `Animator` and `StyleTransfer`."""

import functools

import torch
from torch import Tensor

from sys_core.building import as_generator
from sys_core.commands.choosing import choose_tracker
from sys_core.faces.finding import face_in_crop
from sys_core.interfaces import Animator, Code, Generator, StyleTransfer
from sys_core.testing import clauses as common
from sys_core.testing.clauses import ODD, SMALL, Clauses, require, require_shape, require_within


def _rows(code: Code, count: int) -> Code:
    for name, tensor in code.items():
        fits = isinstance(tensor, Tensor) and tensor.shape[:1] == (count,)
        require(fits, f"the code's {name} is not a tensor with the batch first")
    return code


def _is_picture(output: Tensor, like: Tensor) -> None:
    require_shape(output, *like.shape)
    require_within(output, 0, 1)


def clauses(model: Generator | StyleTransfer) -> Clauses:
    generator = as_generator(model)
    size = generator.size or (SMALL if generator.task == "stylize" else 256)
    seeds = torch.tensor([1, 2])

    def generate(sources: Tensor, references: Tensor, seeds: Tensor) -> Tensor:
        source = _rows(generator.encode_source(sources), len(sources))
        reference = _rows(generator.encode_reference(references), len(sources))
        rngs = [torch.Generator().manual_seed(seed) for seed in seeds.tolist()]
        kept = [(x, x.clone()) for code in (source, reference) for x in code.values()]
        output = generator.generate(source, reference, rngs)
        require(all(x.equal(was) for x, was in kept), "it changed a code, which the core reuses")
        return output

    @torch.no_grad()
    def gives_pictures(shape: int | tuple[int, int], count: int = 1) -> None:
        sources, references = common.sources(shape)[:count], common.references(size)[:count]
        _is_picture(generate(sources, references, seeds[:count]), sources)

    found: Clauses = {"shape and range": functools.partial(gives_pictures, size, 2)}
    found |= common.of_function(generate, [common.sources(size), common.references(size), seeds])
    if isinstance(generator, Animator):
        found["odd sizes"] = functools.partial(_moves_a_face_where_it_lies, generator)
    elif generator.task == "stylize":  # any other is given standard crops alone
        found["odd sizes"] = functools.partial(gives_pictures, ODD)
    if model.takes_autocast:
        found["bf16"] = common.in_half_precision(functools.partial(gives_pictures, size))
    return found


@torch.no_grad()
def _moves_a_face_where_it_lies(animator: Animator) -> None:
    tracker = choose_tracker(None, [("device", "cpu")]).tracker
    portrait, driver = common.sources()[0], common.references()[0]
    face, portrait = face_in_crop(tracker, portrait), portrait[:, :251, :233]
    source = _rows(animator.encode_portrait(portrait, face), 1)
    leader = face_in_crop(tracker, driver)
    motions = [animator.encode_motion(driver, leader, anchor) for anchor in (None, leader)]
    motions += [animator.encode_expression(name, 1) for name in animator.expressions]
    if animator.expressions:
        motions.append(animator.mix_expressions(dict.fromkeys(animator.expressions, 0.5)))
    for motion in motions:
        output = animator.generate(source, _rows(motion, 1), [torch.Generator()])
        _is_picture(output, portrait[None])

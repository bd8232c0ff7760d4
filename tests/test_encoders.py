from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from publishers import published_lightcnn
from safetensors.torch import save_file
from torch import nn

from sys_core import FaceSet, Style, StyleEncoder, UserError
from sys_core.building import Builder
from sys_core.device import choose
from sys_core.faces import ARCFACE_POINTS, STANDARD_POINTS, recrop, resize
from sys_core.media import read_batch
from sys_core.resolve import resolve
from sys_core.settings import Schedule
from sys_core.training.state import own_tensors
from sys_core.training.trainer import fit
from sys_plugins.generators.guided_backprop import guided_gradients
from sys_plugins.networks.lightcnn import MaxFeatureMap
from sys_plugins.networks.pixels import imagenet_normalize
from sys_plugins.networks.vgg import Vgg

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def as_bgr(image):
    return (image.permute(1, 2, 0).numpy()[..., ::-1] * 255).round().astype(np.uint8)


def insightface_identity(path, faces):
    from insightface.model_zoo import ArcFaceONNX
    from insightface.utils.face_align import norm_crop

    points, model = np.array(STANDARD_POINTS), ArcFaceONNX(str(path))
    vectors = [model.get_feat(norm_crop(as_bgr(face), points)) for face in faces]
    return nn.functional.normalize(torch.tensor(np.concatenate(vectors)))


def test_vgg19_in_the_publishers_layout(faces, monkeypatch):
    torch.manual_seed(0)
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"])
    (folder := Path("weights/timm/vgg19.tv_in1k")).mkdir(parents=True)
    save_file(layers.state_dict(prefix="features."), folder / "model.safetensors")
    monkeypatch.setenv("SYS_RUN_WEIGHTS", "weights")
    images = resize(faces, 48)
    ours = Vgg("vgg19", "relu5_1")(images, ["relu3_2", "relu4_2", "relu5_1"])
    for layer, end in (("relu3_2", 14), ("relu4_2", 23), ("relu5_1", 30)):
        torch.testing.assert_close(ours[layer], layers[:end](imagenet_normalize(images)))


def test_inception_agrees_with_timm(build, faces):
    theirs = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0).eval()
    expected = theirs(2 * resize(faces, 299).clamp(0, 1) - 1)
    ours = build("style_encoder", "inception").style(faces).vector
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_dinov2_agrees_with_transformers_own_loading(build, faces):
    theirs = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    expected = theirs(imagenet_normalize(resize(faces, 224))).pooler_output
    ours = build("style_encoder", "dinov2").style(faces).vector
    torch.testing.assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_clip_agrees_with_open_clip_and_reads_text(build, faces):
    theirs, _, prepare = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    expected = theirs.encode_image(prepare(Image.fromarray(as_bgr(faces[0])[..., ::-1]))[None])
    clip = build("style_encoder", "clip")
    vector = clip.style(faces[:1]).vector
    assert torch.cosine_similarity(vector, expected) > 0.999
    face, truck = torch.cosine_similarity(vector, clip.text(["a person's face", "a truck"]))
    assert face > truck


def test_the_recogniser_crop_is_insightfaces(faces):
    from insightface.utils.face_align import norm_crop

    smooth = resize(resize(faces[:1], 64), 256).clamp(0, 1)
    theirs = norm_crop(as_bgr(smooth[0]), np.array(STANDARD_POINTS))
    for size in (256, 512):
        ours = as_bgr(recrop(resize(smooth, size), ARCFACE_POINTS, 112)[0].clamp(0, 1))
        assert np.abs(ours.astype(int) - theirs).mean() < 0.7


def test_a_pack_agrees_with_insightface(build, faces, onnx_pack):
    ours = build("identity_encoder", "arcface").identity(faces)
    assert ((ours * insightface_identity(onnx_pack, faces)).sum(1) > 0.99).all()
    assert ours[0] @ ours[1] < 0.9


def test_sface_agrees_with_insightface(build, faces, shared):
    path = shared / "models/sface.onnx"
    encoder = build("identity_encoder", {"type": "arcface", "model": str(path)})
    ours = encoder.identity(faces)
    assert ((ours * insightface_identity(path, faces)).sum(1) > 0.98).all()
    assert ours[0] @ ours[1] < 0.4
    assert encoder.label == "SFace"


def test_max_feature_map_keeps_the_larger_half():
    layer, x = MaxFeatureMap(3, 4, 3), torch.randn(2, 3, 5, 5)
    torch.testing.assert_close(layer(x), torch.maximum(*layer.filter(x).split(4, 1)))


@pytest.mark.parametrize("layers", [9, 29, "29v2"])
def test_lightcnn_loads_the_published_layouts(build, faces, layers):
    state = published_lightcnn(layers)
    torch.save({"state_dict": state, "epoch": 80}, "light.pth.tar")
    node = {"type": "lightcnn", "published": "light.pth.tar"}
    encoder = build("identity_encoder", node | {"layers": layers})
    for name, tensor in encoder.network.state_dict().items():
        assert torch.equal(tensor, state[f"module.{name}"])
    torch.testing.assert_close(encoder.identity(faces).norm(dim=1), torch.ones(2))
    with pytest.raises(UserError, match="another LightCNN"):
        build("identity_encoder", node | {"layers": 29 if layers == 9 else 9})


def test_clip_domains_learns_names_and_saves_only_what_it_tuned(noise_faces):
    spec = resolve(["style_encoder"], {"type": "clip_domains", "blocks": 1}, "it", Path.cwd())
    model, faces = Builder().fresh(spec), FaceSet.scan(noise_faces, 64)
    model.prepare(faces, torch.Generator())
    images = read_batch([paths[0] for paths in faces.domains.values()], 64)

    @torch.no_grad()
    def margin():
        vectors = model.style(images).vector
        cosines = torch.cosine_similarity(vectors[:, None], model.text(["dark", "light"]), 2)
        return 2 * cosines.trace() - cosines.sum()

    before = margin()
    schedule = Schedule(steps=3, batch=4, warmup=0, ema=0, learning_rate=1e-4)
    fit(model, faces, schedule, seed=0, runtime=choose("cpu"), folder=Path("state"))
    assert margin() > before + 0.01
    assert sum(x.numel() for x in own_tensors(model).values()) < 8e6


class Rectified(StyleEncoder):
    def __init__(self, middle):
        super().__init__()
        self.first, self.middle = nn.Linear(3, 6), middle

    def style(self, images):
        return Style(self.middle(self.first(images.flatten(1))) @ torch.tensor(SIGNS))


SIGNS = [[1.0], [-1], [1], [-1], [1], [-1]]


@pytest.mark.parametrize("kind", ["relu", "max"])
def test_guided_backpropagation_passes_only_positive_gradients(kind):
    torch.manual_seed(0)
    encoder = Rectified(nn.ReLU() if kind == "relu" else MaxFeatureMap(6, 6))
    images = torch.randn(20, 3, 1, 1)
    with torch.no_grad():
        hidden = encoder.first(images.flatten(1))
        back = (encoder.style(images).vector * torch.tensor(SIGNS).T).clamp_min(0)
        if kind == "relu":
            back = back * (hidden > 0)
        else:
            a, b = encoder.middle.filter(hidden).chunk(2, 1)
            back = torch.cat([back * (a > b), back * (a < b)], 1) @ encoder.middle.filter.weight
    wanted = back @ encoder.first.weight.detach()
    torch.testing.assert_close(guided_gradients(encoder, images).flatten(1), wanted)


def test_on_face_is_one_for_an_even_map_and_more_for_a_spot_on_the_nose(build, faces):
    maps = torch.ones_like(faces)
    maps[1] = 0
    maps[1, :, 150:170, 120:135] = 1
    even, spot = build("metric", "on_face").measure(maps, faces, faces)
    assert even == 1
    assert 3 < spot < 6  # a face is about a quarter of the standard crop

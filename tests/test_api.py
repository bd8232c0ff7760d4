import base64
import http.server
import io
import json
import os
import re
import subprocess
import sys
import threading
import types
from hashlib import sha256
from pathlib import Path
from unittest.mock import create_autospec

import huggingface_hub
import numpy as np
import pytest
import torch
import toys
from conftest import ROOT, code_blocks
from films import film, pixels, tilted
from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers, just, tuples
from PIL import ExifTags, Image

import sys_core
from sys_core import UserError, as_picture, build, retarget, run, save, stylize
from sys_core.provenance import is_synthetic

FACE, STYLE = (ROOT / f"samples/test/{x}.jpg" for x in ("photo/hopper", "oil_painting/franklin"))


def forms(path):
    array = np.array(picture := Image.open(path))
    tensor = torch.from_numpy(array).permute(2, 0, 1)
    return [str(path), picture, array, array / 255, tensor, tensor / 255, as_picture(path)]


def test_every_form_of_a_picture_gives_what_the_command_gives(sys_run):
    sys_run("stylize", FACE, "--style", STYLE, "--with", "toys:Blend", "-o", "blend.png")
    sys_run("retarget", FACE, "--driver", STYLE, "-o", "moved.png")
    for face, other in zip(forms(FACE), forms(STYLE), strict=True):
        assert np.array_equal(stylize(face, style=other, model="toys:Blend"), pixels("blend.png"))
        assert np.array_equal(retarget(face, driver=other), pixels("moved.png"))


@given(arrays(np.uint8, tuples(integers(1, 9), integers(1, 9), just(3))))
def test_arrays_have_their_channels_last_and_tensors_first(array):
    picture = as_picture(array)
    assert np.array_equal(picture, array)
    assert np.array_equal(as_picture(picture.tensor().half()), array)
    assert np.array_equal(as_picture(array.astype(np.uint16) * 257), array)


def test_a_pil_picture_is_turned_upright_as_its_file_would_be():
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.open(FACE).transpose(Image.Transpose.ROTATE_90).save("side.png", exif=exif)
    assert np.array_equal(as_picture(Image.open("side.png")), pixels(FACE))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (np.full((40, 40, 3), 200.0), "must be from 0 to 1"),
        (torch.full((3, 40, 40), -1.0), "from -1 to -1"),
        (torch.full((3, 40, 40), torch.nan), "from nan"),
        (np.zeros((40, 40, 7)), "has the shape"),
        (7, "Give a path"),
        ("absent.png", "absent.png"),
    ],
)
def test_what_is_no_picture_is_refused(source, words):
    with pytest.raises(UserError, match=words):
        stylize(source, style=STYLE, model="toys:Blend")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: retarget(FACE, expression=["smile", "wink"]), "a name, or a mapping"),
        (lambda: retarget(FACE, expression="wink", only="pose"), "only=pose leaves out"),
        (lambda: retarget(FACE, expression="wink").save("wink.gif"), "as out="),
        (lambda: sys_core.prepare(FACE, "crops", size=0), "size is 0"),
        (lambda: sys_core.prepare(FACE, "crops", size=4097), "over the limit"),
        (lambda: sys_core.prepare(FACE, "crops", every=0), "every is 0"),
        (lambda: sys_core.augment("in", "out", styles=STYLE, frames=-1), "frames is -1"),
        (lambda: sys_core.augment("in", "out", styles=STYLE, per_clip=1.5), "per_clip is 1.5"),
        (lambda: sys_core.score("in", size=8), "at least 32"),
    ],
)
def test_keywords_are_checked_as_the_commands_options_are(call, words):
    with pytest.raises(UserError, match=words):
        call()


def test_models_and_portraits_stay_loaded_until_unloaded(monkeypatch):
    sys_core.unload()
    toys.calls.clear()
    for _ in range(3):
        stylize(FACE, style=STYLE, model=toys.Blend, amount=0.3)
    assert toys.calls["built"] == 1
    smile = retarget(FACE, expression="smile")
    with monkeypatch.context() as patch:
        patch.setattr("sys_core.faces.selection.find_faces", None)
        assert not np.array_equal(retarget(FACE, expression="frown"), smile)
    sys_core.unload()
    stylize(FACE, style=STYLE, model=toys.Blend, amount=0.3)
    assert toys.calls["built"] == 2
    assert np.array_equal(retarget(FACE, expression={"smile": 1, "sad": 0}), smile)


def test_a_mix_shows_each_of_its_expressions():
    wink, laugh, both = (
        pixels(retarget(FACE, expression=dict.fromkeys(names, 1)).pil())
        for names in (["blink"], ["laugh"], ["blink", "laugh"])
    )
    eyes, mouth = np.s_[115:135, 80:175], np.s_[170:210, 95:160]
    assert np.abs(both - wink)[eyes].mean() < np.abs(both - laugh)[eyes].mean()
    assert np.abs(both - laugh)[mouth].mean() < np.abs(both - wink)[mouth].mean() / 3


def test_a_call_leaves_the_callers_random_numbers_alone():
    state = torch.manual_seed(5).get_state()
    stylize(FACE, style=STYLE, model=toys.Blend(noise=0.1))
    assert torch.get_rng_state().equal(state)


def test_build_gives_a_module_that_the_other_calls_take():
    assert build("vgg", size=32).style(torch.rand(2, 3, 40, 40)).vector.shape[0] == 2
    model = build("styleverse")
    assert "sketch" in sys_core.domains(model) == sys_core.domains()
    assert np.array_equal(
        stylize(FACE, domain="sketch", model=model), stylize(FACE, domain="sketch")
    )
    with pytest.raises(UserError, match="built already"):
        stylize(FACE, domain="sketch", model=model, detail=False)
    with pytest.raises(UserError, match="not a model for `retarget`"):
        retarget(FACE, expression="smile", model=model)
    with pytest.raises(UserError, match="style_encoder or identity_encoder"):
        build("lightcnn")


def embedded(html):
    return [base64.b64decode(data) for data in re.findall(r'base64,([^"]+)', html)]


def test_results_show_themselves_in_a_notebook_and_save_with_their_mark():
    series = stylize(torch.rand(3, 3, 40, 50), style=STYLE, model="toys:Blend")
    shown = [pixels(io.BytesIO(data)) for data in embedded(series._repr_html_())]
    assert np.array_equal(shown, list(map(pixels, series.save("many"))))
    assert np.array_equal(pixels(io.BytesIO(series[1]._repr_png_())), series[1])
    assert is_synthetic(Path("many/0002.png"))
    assert len(stylize("many", style=STYLE, model="toys:Blend").save("again")) == 3

    with pytest.raises(UserError, match="would be lost"):
        stylize(["many/0000.png"], style=STYLE, model="toys:Blend", out="many")

    clip = film("clip.mp4", [tilted(Image.open(STYLE), degrees) for degrees in (0, 4, 8)])
    video = retarget(Image.open(FACE), driver=clip)
    assert embedded(video._repr_html_()) == [video.save("kept.mp4").read_bytes()]
    assert Image.open(video.save("kept.gif")).n_frames == len(list(video.frames())) == 3
    path = video.path
    del video
    assert not path.exists()
    with pytest.raises(UserError, match="would be lost"):
        retarget(Image.open(FACE), driver=clip, out=clip)


def test_run_takes_a_file_or_a_mapping_and_gives_the_commands_table(experiment, rows):
    wanted = rows(file := experiment(), "model.amount=0.25")["toys:Blend"]["metrics"]["toys:Change"]
    tree = {"data": {"root": Path("faces"), "size": 64}, "metrics": [toys.Change]}
    tree["variants"] = {"toys:Blend": {"model": {"type": toys.Blend, "amount": np.float32(0.25)}}}
    for results in (run(file, {"model.amount": 0.25}), run(file, ["model.amount=0.25"]), run(tree)):
        assert results["toys:Blend"]["metrics"]["toys:Change"] == wanted
        assert results.ok and f"{wanted['value']:.3f}" in repr(results)
        assert "&lt;table" in results._repr_html_()
        assert (
            json.loads((results.folder / "results.json").read_bytes())["rows"][0]["status"] == "ok"
        )


def test_a_class_that_is_defined_again_in_a_notebook_gets_new_results(experiment, monkeypatch):
    monkeypatch.setitem(sys.modules, "cell", cell := types.ModuleType("cell"))
    values = []
    for shift in (0.1, 0.2):
        code = f"class Lift(Base):\n def transfer(self, content, style): return content - {shift}"
        exec(f"from sys_core import StyleTransfer as Base\n{code}", vars(cell))
        row = run(experiment(), {"model": cell.Lift, "data.sources": ["light"]})["cell:Lift"]
        values.append(row["metrics"]["toys:Change"]["value"])
    assert values == pytest.approx([0.1, 0.2], abs=0.003)


@pytest.fixture
def trained(experiment):
    model = {"type": "toys:Tint", "encoder": "toys:Learned"}
    return run(experiment(model=model, train={"steps": 2})).model("toys:Tint")


def test_a_trained_model_is_saved_to_a_folder_and_loaded_from_it(trained):
    save(model := build(trained), "kept")
    first, second = (stylize(FACE, domain="dark", model=x) for x in (trained, "kept"))
    assert np.array_equal(first, second)
    with pytest.raises(UserError, match="holds a model already"):
        save("adain", "kept")
    model.layers[0].bias += 1
    with pytest.raises(UserError, match="has changed"):
        save(model, "other")


def test_saving_to_a_repository_uploads_the_whole_model_as_private(trained, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "HfApi", api := create_autospec(huggingface_hub.HfApi))
    hub, sent = api.return_value, {}
    hub.list_repo_files.return_value = [".gitattributes"]
    hub.upload_folder.side_effect = lambda repo_id, folder_path: sent.update(
        {(repo_id, path.name): path.read_bytes() for path in Path(folder_path).iterdir()}
    )
    save(trained, "lab/tint")
    assert not api.called, "a bare name is a folder, and nothing leaves the machine"
    save(trained, "hf://lab/tint")
    assert hub.create_repo.call_args.kwargs["private"]
    assert sent == {("lab/tint", path.name): path.read_bytes() for path in trained.iterdir()}
    hub.list_repo_files.return_value = [".gitattributes", "model.safetensors"]
    with pytest.raises(UserError, match="holds a model already"):
        save(trained, "hf://lab/tint")


def hub_of(folder, asked):
    """As much of the Hub's protocol as downloading lab/tint takes."""
    files, commit = {path.name: path.read_bytes() for path in folder.iterdir()}, "c" * 40
    listed = [{"type": "file", "path": x, "size": len(files[x]), "oid": commit} for x in files]
    info = {"id": "lab/tint", "sha": commit, "siblings": [{"rfilename": x} for x in files]}

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = json.dumps(listed if "/tree/" in self.path else info).encode()
            body = files.get(self.path.rpartition("/")[2], body)
            self.send_response(200 if "lab/tint" in self.path else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", sha256(body).hexdigest())
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def run_against(server, code):
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": "hub"}
    hub["HF_HUB_ETAG_TIMEOUT"] = "9999999999"  # as people write "never give up"
    own = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    done = subprocess.run(
        [sys.executable, "-c", code], env=own | hub, capture_output=True, text=True
    )
    server.shutdown()
    return done


def test_a_model_is_loaded_by_its_repositorys_name_and_downloaded_once(trained):
    server = hub_of(trained, asked := [])
    code = f"""
import sys_core, sys_core.cli, urllib.request
sys_core.stylize({str(FACE)!r}, domain="dark", model="lab/tint", out="first.png")
urllib.request.urlopen("http://127.0.0.1:{server.server_port}/lab/tint/last")
assert sys_core.train("trial.yaml", {{"train.init": "hf://lab/tint"}}, out="more")["toys:Tint"]
for name in ("hf://lab/tint", "faces/typo", "lab/typo"):
    sys_core.cli.main(["stylize", {str(FACE)!r}, "--domain=dark", "--with", name, "-oagain.png"])
"""
    done = run_against(server, code)
    assert done.returncode == 0, done.stderr
    wanted = stylize(FACE, domain="dark", model=trained)
    assert np.array_equal(pixels("first.png"), wanted) and np.array_equal(
        pixels("again.png"), wanted
    )
    assert all("lab/typo" in path for path in asked[asked.index("/lab/tint/last") + 1 :])
    assert "faces/typo are missing" in done.stderr and "gave no lab/typo" in done.stderr


def test_weights_are_downloaded_under_a_timeout_of_years(trained):
    server = hub_of(trained, [])
    code = "from sys_core.weights import Weights\n"
    code += "print(Weights('model.safetensors', 'lab/tint').path(), end='')"
    done = run_against(server, code)
    assert done.returncode == 0, done.stderr
    assert Path(done.stdout).read_bytes() == (trained / "model.safetensors").read_bytes()


def test_the_code_of_the_docs_page_runs(sys_run):
    sys_run("init")
    film("me.mp4", [tilted(Image.open(FACE), degrees) for degrees in (0, 5)])
    exec("\n".join(code_blocks("docs/python.md", "python")), scope := {})
    assert scope["results"].ok and Path("wink.gif").exists()
    assert len(scope["crops"]) == scope["scores"]["sketches"]["data"]["pairs"] == 2
    kept = sys_core.augment("aligned", "tinted", styles=STYLE, model=toys.Blend, amount=0.1)
    assert kept == {"franklin": (2, 2)}

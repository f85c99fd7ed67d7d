"""With tiny random models in local folders. The slow test downloads the two default ones."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import mvplatform
from mvplatform import Transform, UserError, View, resolve
from mvplatform.data import image_view
from mvplatform.testing import check_component
from mvplatform_pretrained.encoder import loaded
from mvplatform_pretrained.images import ImageEncoder
from mvplatform_pretrained.pixels import read_image
from mvplatform_pretrained.text import TextEncoder

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "red", "blue", "house", "is", "here"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    import transformers as hf

    root = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    # A classifier's checkpoint has no pooling layer, which loading then fills at random.
    vision = hf.ViTConfig(image_size=8, patch_size=4, intermediate_size=16, **SIZES)
    hf.ViTForImageClassification(vision).save_pretrained(root / "image")
    about = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    (root / "image/preprocessor_config.json").write_text(json.dumps(about))
    text = hf.BertConfig(vocab_size=len(WORDS), intermediate_size=16, **SIZES)
    hf.BertModel(text).save_pretrained(root / "text")
    hf.BertTokenizer({word: at for at, word in enumerate(WORDS)}).save_pretrained(root / "text")
    return {kind: str(root / kind) for kind in ("image", "text")}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MVP_DATA_DIR", str(tmp_path / "cache"))


def png(pixels, **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def photos(count, colours=None):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 90, (count, 12, 10, 3), np.uint8)
    pixels[np.arange(count), :, :, 0 if colours is None else colours] += 160
    return list(map(png, pixels))


def encode(use, cells, **settings):
    transform = resolve(Transform, {"use": use, **settings}).build()
    transform.device = torch.device("cpu")
    view = View("v", np.array(cells, object)[:, None], np.arange(len(cells)), kind="text")
    view = image_view("v", cells) if use == "image_encoder" else view
    return transform.apply(view, transform.fit(view))


@pytest.fixture
def houses(folder):
    """A table with text, and a photo for five houses in six. Both tell the colour."""
    blue = np.arange(60) % 2
    (folder / "data/front").mkdir(parents=True)
    for at, photo in enumerate(photos(50, 2 * blue[:50])):
        (folder / f"data/front/h{at}.png").write_bytes(photo)
    ids, colours = [f"h{at}" for at in range(60)], np.array(["red", "blue"])[blue]
    texts = [f"a {colour} house is here {at}" * (at % 7 > 0) for at, colour in enumerate(colours)]
    rooms = np.random.default_rng(0).normal(size=60)
    pd.DataFrame({"id": ids, "rooms": rooms, "advert": texts}).to_csv("data/facts.csv", index=False)
    pd.DataFrame({"id": ids, "colour": colours}).to_csv("data/labels.csv", index=False)


def using(models):
    steps = [f"--set=transforms.{kind}_encoder.model={path}" for kind, path in models.items()]
    return ["run", "auto_pretrained", "--data=data", "--set=split.train=0.6", "--out=out", *steps]


@pytest.mark.parametrize("encoder", [TextEncoder, ImageEncoder])
def test_contract(models, encoder):
    settings = {"model": models[encoder.name.removesuffix("_encoder")]}
    settings |= {"precision": "float32"} if encoder is ImageEncoder else {}
    assert check_component(encoder, settings) == {}


def test_vectors_are_those_of_plain_transformers(models):
    import transformers as hf

    images = photos(5)
    inputs = hf.AutoImageProcessor.from_pretrained(models["image"])(
        [Image.open(io.BytesIO(image)) for image in images], return_tensors="pt"
    )
    plain = hf.AutoModel.from_pretrained(models["image"])(**inputs).last_hidden_state.mean(1)
    plain = torch.nn.functional.normalize(plain).detach()
    for precision, tolerance in (("float32", 1e-5), ("bfloat16", 0.02)):
        found = encode("image_encoder", images, model=models["image"], precision=precision)
        np.testing.assert_allclose(found.values, plain, atol=tolerance)
    inputs = hf.AutoTokenizer.from_pretrained(models["text"])("a red house", return_tensors="pt")
    plain = hf.AutoModel.from_pretrained(models["text"])(**inputs).last_hidden_state.mean(1)
    found = encode("text_encoder", ["", "a red house", "a " * 999], model=models["text"])
    assert found.rows.tolist() == [1, 2]
    np.testing.assert_allclose(found.values[:1], (plain / plain.norm()).detach(), atol=1e-5)


def test_a_convolutional_model_and_one_of_images_and_text(models, folder):
    import transformers as hf

    sizes = SIZES | {"intermediate_size": 16}
    vision = sizes | {"image_size": 8, "patch_size": 4}
    networks = {
        12: hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[12], depths=[1])),
        5: hf.CLIPModel(hf.CLIPConfig(text_config=sizes, vision_config=vision, projection_dim=5)),
    }
    for width, network in networks.items():
        network.save_pretrained(place := folder / str(width))
        shutil.copy(Path(models["image"], "preprocessor_config.json"), place)
        assert encode("image_encoder", photos(3), model=str(place)).values.shape == (3, width)
    shutil.copy(folder / "12/model.safetensors", folder / "5")
    with pytest.raises(UserError, match="has no weights for"):
        encode("image_encoder", photos(3), model=str(folder / "5"))


def test_the_cache_goes_by_content_and_by_revision(models, folder, capsys, caplog):
    model, images = str(shutil.copytree(models["image"], "copy")), photos(6)

    def encoded(cells):
        values = encode("image_encoder", cells, model=model).values
        return values, capsys.readouterr().err

    first, bar = encoded(images)
    assert "5/5" in bar  # One more was encoded to find the width.
    (folder / "renamed.png").write_bytes(images[0])
    again, bar = encoded([folder / "renamed.png", *images[1:]])
    assert np.array_equal(again, first) and "encoding" not in bar
    for store in folder.glob("cache/embeddings/*"):
        store.write_bytes(b"damaged" * 999)
    assert np.array_equal(encoded(images[::-1])[0], first[::-1]) and "not cached" in caplog.text
    about = folder / "copy/preprocessor_config.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"do_normalize": False}))
    assert not np.allclose(encoded(images)[0], first, atol=1e-2)


def test_a_folder_with_text_and_photos_is_fitted_and_served(mvp, folder, houses, models):
    from mlflow import MlflowClient, pyfunc

    copy = str(shutil.copytree(models["image"], folder / "copy"))
    assert "auto_pretrained" in mvp("run", "auto", "--data=data", status=2).stderr
    mvp(*using(models | {"image": copy}))
    model = mvplatform.load("out")
    assert model.score("data")["acc"] > 0.9
    assert '"revision": "files-' in (folder / "out/model/model.json").read_text()
    paths = [Path(f"data/front/h{at}.png") for at in (0, 1)]
    by_path = model.predict({"front": paths})
    assert [model.names[at] for at in by_path.argmax(1)] == ["red", "blue"]

    client = MlflowClient("sqlite:///mlflow.db")
    runs = client.search_runs([x.experiment_id for x in client.search_experiments()])
    places = [Path(run.info.artifact_uri.removeprefix("file://"), "model") for run in runs]
    served = pyfunc.load_model(str(next(x for x in places if x.exists())))
    sent = [base64.b64encode(path.read_bytes()).decode() for path in paths]
    assert len(served.predict({"front": pd.DataFrame({"front": sent})})) == 2
    with pytest.raises(Exception, match="never opened as a path"):
        served.predict({"front": pd.DataFrame({"front": list(map(str, paths))})})

    (folder / "copy/config.json").write_text("{}")
    loaded.cache_clear()  # As in a new process.
    with pytest.raises(UserError, match="has changed since"):
        model.predict({"front": photos(70)[-1:]})


def test_the_encoders_work_under_dmhnf(houses, models):
    steps = [{"use": f"{kind}_encoder", "model": path} for kind, path in models.items()]
    recipe = {
        "transforms": [*steps, "standardize"],
        "model": {
            "use": "dmhnf",
            "width": 16,
            "losses": {"filtered_bce": {"text_encoder": models["text"]}},
            "train": {"epochs": 10},
        },
    }
    result = mvplatform.run(recipe, data="data", set={"views.label_kind": "multilabel"})
    assert result.metrics["ap"]["mean"] > 0.9


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: photos(1)[0][:90], "is damaged"),
        (lambda: b"P6 20000 20000 255 ", "has over 80,000,000 pixels"),
        (lambda: b"P6 9000 9000 255 ", "has over 80,000,000 pixels"),
        (lambda: png(np.zeros((1, 900), np.uint8)), "is over 50 times as long"),
    ],
)
def test_a_bad_image_is_named(mvp, folder, houses, models, content, message):
    (folder / "data/front/h7.png").write_bytes(content())
    assert f"h7.png {message}" in mvp(*using(models), status=2).stderr


def test_images_are_read_as_a_viewer_shows_them():
    scan = np.asarray(read_image(png(np.array([[300, 2300, 4300]], np.uint16)), 0))
    assert scan[0, :, 0].tolist() == [0, 128, 255]
    assert read_image(png(np.zeros((1, 1, 4), np.uint8)), 0).getpixel((0, 0)) == (255, 255, 255)
    (turned := Image.Exif())[0x0112] = 6
    assert read_image(png(Image.new("RGB", (4, 2)), exif=turned), 0).size == (2, 4)


@pytest.mark.parametrize("kind", ["text", "image"])
def test_a_models_own_code_is_never_run(folder, models, kind):
    copy = shutil.copytree(models[kind], folder / "copy")
    (copy / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')\nclass Own: pass")
    about = {"model_type": "own", "auto_map": {"AutoConfig": "own.Own", "AutoModel": "own.Own"}}
    (copy / "config.json").write_text(json.dumps(about))
    (copy / "modules.json").write_text('[{"idx": 0, "name": "0", "path": "", "type": "own.Own"}]')
    with pytest.raises(UserError, match="code of its own"):
        encode(f"{kind}_encoder", photos(1) if kind == "image" else ["a"], model=str(copy))
    assert not (folder / "ran").exists()


def test_a_model_that_cannot_be_downloaded_gives_the_command(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="hf download some/model --local-dir"):
        encode("text_encoder", ["a"], model="some/model")


@pytest.mark.slow
def test_the_default_models():
    words = encode("text_encoder", ["tiger", "lion", "harbour", "boats"]).values
    assert (words @ words.T - 2 * np.eye(4)).argmax(1).tolist() == [1, 0, 3, 2]
    images = encode("image_encoder", photos(4, [0, 0, 2, 2])).values
    assert (images @ images.T - 2 * np.eye(4)).argmax(1).tolist() == [1, 0, 3, 2]

import json
import threading
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import gazelab as gl
from gazelab.scene import hub
from gazelab.scene.schema import FORM


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GAZELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GAZELAB_API_KEY", raising=False)


@pytest.fixture(scope="session")
def write_video():
    def write(path, pictures, stamps=None, rotation=0):
        """`stamps` are milliseconds."""
        with av.open(str(path), "w") as file:
            stream = file.add_stream("libx264", 10, {"crf": "12", "preset": "fast"})
            stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            if rotation:
                stream.set_display_rotation(rotation)
            for number, picture in enumerate(pictures):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
                frame.pts, frame.time_base = int(100 * number if stamps is None else stamps[number]), Fraction(1, 1000)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def with_dot():
    def draw(picture, u, v, radius=None):
        image = Image.fromarray(picture)
        ImageDraw.Draw(image).circle((u, v), radius or max(3, round(0.016 * len(picture))), fill=(255, 0, 0))
        return np.array(image)

    return draw


@pytest.fixture(scope="session")
def texture():
    def make(seed, size=(256, 256), grain=6):
        coarse = np.random.default_rng(seed).integers(40, 200, (size[1] // grain, size[0] // grain, 3), np.uint8)
        return np.array(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))

    return make


@pytest.fixture(scope="session")
def make_walk(tmp_path_factory, write_video, texture, with_dot):
    def make(name="walk", seconds=4, seed=0, dot=True):
        """A straight walk at 1.2 m/s and 10 Hz, with a video whose dot is at (100 + row, 80)."""
        rows = np.arange(10 * seconds)
        ground = texture(seed)
        pictures = [np.roll(ground, 2 * row, axis=0) for row in rows]
        pictures = [with_dot(picture, 100 + row, 80, 5) if dot else picture for row, picture in enumerate(pictures)]
        path = write_video(tmp_path_factory.mktemp("video") / "video_0_part1.mp4", pictures)
        pointers = {"video_segment": 0 * rows, "video_frame": rows, "has_video": rows >= 0}
        position = np.outer(rows / 10, [0, 0, 1.2])
        return gl.Session.from_arrays(rows / 10, position, name=name, videos=[str(path)], **pointers)

    return make


@pytest.fixture(scope="session")
def walk(make_walk):
    return make_walk()


@pytest.fixture(scope="session")
def street_files(real_data):
    return [real_data / "frames" / f"street_{number}.jpg" for number in (1, 2)]


@pytest.fixture(scope="session")
def downloaded():
    def find(name):
        try:
            return hub.find_weights(name)
        except gl.ModelUnavailable as error:
            pytest.skip(str(error))

    return find


@pytest.fixture
def answer():
    return {key: labels[0] if labels else f"Some words on {key}" for key, labels in FORM.items()}


@pytest.fixture
def server(answer):
    """An OpenAI-compatible server on loopback. `respond(body)` gives a reply's text, or a status, body and headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send(200, json.dumps({"data": served.models}))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            served.requests.append(body | {"authorization": self.headers["Authorization"], "path": self.path})
            reply = served.respond(body)
            if isinstance(reply, str):
                reply = 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]})
            self.send(*reply)

        def send(self, status, text, headers=()):
            self.send_response(status)
            for header in (("Content-Length", len(text.encode())), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    served = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    served.handle_error = lambda *_: None  # a client that timed out has hung up
    served.models, served.requests = [{"id": "vlm", "root": "weights-1"}], []
    served.respond = lambda body: json.dumps(answer)
    served.address = f"http://127.0.0.1:{served.server_port}/v1"
    served.model = lambda **options: gl.ModelServer(served.address, **{"wait": 0.01} | options)
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    yield served
    served.shutdown()
    served.server_close()


def _byte_tokenizer(**special):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=core, **special)


@pytest.fixture(scope="session")
def tiny_qwen(tmp_path_factory):
    """The paper's annotator in miniature, with random weights."""
    import transformers as hf

    from gazelab.model import seeded

    marks = ["<|im_start|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    tokenizer = _byte_tokenizer(eos_token="<|im_end|>", pad_token="<|endoftext|>", additional_special_tokens=marks)
    _, start, end, image, video = tokenizer.convert_tokens_to_ids(marks)
    template = (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{% for part in m.content %}{% if part.type == 'image' %}"
        "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>\n"
        "{% endfor %}<|im_start|>assistant{{ '\n' }}"
    )
    text = {"vocab_size": 272, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
    text |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}
    text |= {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
    config = hf.Qwen2_5_VLConfig(
        text_config=text,
        vision_config=vision | {"fullatt_block_indexes": [0], "initializer_range": 0.3},
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=end,
    )
    folder = tmp_path_factory.mktemp("qwen")
    with seeded(0):
        hf.Qwen2_5_VLForConditionalGeneration(config).save_pretrained(folder)
    parts = hf.Qwen2VLImageProcessor(), tokenizer, hf.Qwen2VLVideoProcessor()
    hf.Qwen2_5_VLProcessor(*parts, chat_template=template).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """Folders of the four default architectures, tiny and with random weights, by scene_features' argument."""
    import torch
    import transformers as hf

    from gazelab.model import seeded

    root = tmp_path_factory.mktemp("models")
    stages = {"out_features": [f"stage{number}" for number in (1, 2, 3, 4)]}
    vit = {"hidden_size": 16, "num_attention_heads": 2, "initializer_range": 0.2}
    labels = ["sky", "road, route", "person", "signboard, sign", "chandelier"]
    with seeded(0), torch.no_grad():
        resnet = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, **stages)
        sizes = {
            f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in (("layers", 1), ("ffn_dim", 16))
        }
        detector = hf.DetrForObjectDetection(
            hf.DetrConfig(backbone_config=resnet, d_model=32, num_queries=7, id2label={0: "person", 1: "car"}, **sizes)
        )
        detector.class_labels_classifier.bias[0] = 9  # every query finds a person
        backbone = hf.VitPoseBackboneConfig(num_hidden_layers=1, out_indices=[1], **vit)
        pose = hf.VitPoseForPoseEstimation(hf.VitPoseConfig(backbone_config=backbone, num_labels=17))
        pose.head.conv.bias[:] = torch.tensor([-9.0] + [1.0] * 16)  # every joint but the nose is seen
        segmenter = hf.OneFormerForUniversalSegmentation(
            hf.OneFormerConfig(
                backbone_config=hf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, **stages),
                **dict.fromkeys(
                    ["hidden_dim", "mask_dim", "conv_dim", "dim_feedforward", "encoder_feedforward_dim"], 32
                ),
                **{"encoder_layers": 1, "decoder_layers": 2, "query_dec_layers": 1, "num_queries": 6},
                id2label=dict(enumerate(labels)),
            )
        )
        backbone = hf.Dinov2Config(num_hidden_layers=4, reshape_hidden_states=False, **stages, **vit)
        neck = {
            "reassemble_hidden_size": 16,
            "neck_hidden_sizes": [8] * 4,
            "fusion_hidden_size": 8,
            "head_hidden_size": 8,
        }
        depth = hf.DepthAnythingForDepthEstimation(
            hf.DepthAnythingConfig(backbone_config=backbone, initializer_range=0.1, **neck)
        )
        depth.head.conv3.weight.abs_()  # keeps the last ReLU open
    small = {"size": {"shortest_edge": 64, "longest_edge": 128}}
    letters = hf.CLIPTokenizer(vocab={"<|startoftext|>": 0, "<|endoftext|>": 1, "t": 2}, merges=[])
    parts = {
        "detector": (detector, hf.DetrImageProcessor(**small)),
        "pose": (pose, hf.VitPoseImageProcessor()),
        "segmenter": (segmenter, hf.OneFormerProcessor(hf.OneFormerImageProcessor(**small), letters)),
        "depth": (depth, hf.DPTImageProcessor(size={"height": 112, "width": 112}, ensure_multiple_of=14)),
    }
    # As in the published model, the settings name a class file that lies in another repository.
    parts["segmenter"][1].image_processor.class_info_file = "ade20k_panoptic.json"
    for name, (network, processor) in parts.items():
        network.save_pretrained(root / name)
        processor.save_pretrained(root / name)
    return {name: root / name for name in parts}

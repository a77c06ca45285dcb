"""Speech to text, on recordings that eSpeak makes."""

import shutil
import subprocess

import numpy as np
import pytest

from support.programs import SCRIPTS, complaint, folder_of, output

soundfile, soxr = pytest.importorskip("soundfile"), pytest.importorskip("soxr")
pytestmark = [
    pytest.mark.filterwarnings("ignore"),  # Those of the peers' own imports.
    pytest.mark.skipif(shutil.which("espeak-ng") is None, reason="eSpeak NG is not installed"),
]
SENTENCE = "This is a picture of my family."


@pytest.fixture(scope="module")
def model():
    files = "tokenizer.json", "generation_config.json", "preprocessor_config.json"
    return folder_of("openai/whisper-tiny", *files)


def spoken(path, text, rate=16_000, voice="en-us"):
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path, text], check=True)
    samples, own_rate = soundfile.read(path, dtype="float32")
    return 0.8 * soxr.resample(samples, own_rate, rate)


def test_it_gives_the_tokens_of_transformers(model, tmp_path):
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    peer = WhisperForConditionalGeneration.from_pretrained(model).eval()
    extract = WhisperFeatureExtractor.from_pretrained(model)
    texts = {"en-us": f"{SENTENCE} You may borrow five books.", "de": "Guten Morgen, wie geht es?"}
    expected, paths = [], [tmp_path / f"{voice}.wav" for voice in texts]
    for path, (voice, text) in zip(paths, texts.items(), strict=True):
        samples = spoken(path, text, voice=voice)
        soundfile.write(path, samples, 16_000, "FLOAT")
        features = extract(samples, sampling_rate=16_000, return_tensors="pt").input_features
        expected.append(f"{path}: " + " ".join(map(str, peer.generate(features)[0].tolist())))
    assert output("transcribe.py", *paths, "--model", model, "--tokens").splitlines() == expected


def test_any_rate_channels_and_bits_give_the_same_samples(model, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from transcribe import read_speech

    clean = spoken(tmp_path / "clean.wav", SENTENCE)
    kinds = [(32_000, 1, "PCM_U8"), (44_100, 2, "PCM_16"), (96_000, 2, "PCM_24")]
    kinds += [(48_000, 6, "PCM_32"), (22_050, 1, "FLOAT")]
    paths = [tmp_path / f"{bits} café.wav" for _, _, bits in kinds]
    for path, (rate, channels, bits) in zip(paths, kinds, strict=True):
        frames = np.repeat(spoken(path, SENTENCE, rate)[:, None], channels, 1)
        frames[:, :-1:2] = 0  # As from a microphone in the right channel alone.
        soundfile.write(path, frames, rate, bits, format="WAVEX" if channels > 2 else "WAV")
        heard = np.concatenate(list(read_speech(path))) * min(channels, 2)
        assert abs(len(heard) - len(clean)) <= 1
        error = 0.02 if bits == "PCM_U8" else 0.001
        assert np.abs(heard[: len(clean) - 1] - clean[:-1]).max() < error
    lines = output("transcribe.py", *paths, "--model", model, "--language", "en").splitlines()
    for line, path in zip(lines, paths, strict=True):
        assert line.startswith(f"{path}: ")
        assert "my family" in line


def test_a_long_recording_loses_nothing(model, tmp_path):
    path = tmp_path / "long.wav"
    once = np.pad(spoken(path, SENTENCE), (0, 160_000))
    soundfile.write(path, np.concatenate([once, once, once, once]), 16_000)
    text = output("transcribe.py", path, "--model", model, "--language", "en")
    assert len(text.splitlines()) > 1
    assert text.count("family") == 4


def test_it_names_what_it_cannot_read(model, tmp_path):
    (tmp_path / "text.wav").write_text("no sound")
    soundfile.write(tmp_path / "nan.wav", np.full(100, np.nan), 16_000, "FLOAT")
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16_000)
    paths = [tmp_path / f"{name}.wav" for name in ("text", "nan", "empty", "absent")]
    lines = complaint("transcribe.py", *paths, "--model", model).splitlines()
    causes = "not recognised", "not numbers", "no samples", "No such file"
    for line, path, cause in zip(lines, paths, causes, strict=True):
        assert str(path) in line
        assert cause in line
    assert "'xx'" in complaint("transcribe.py", paths[0], "--model", model, "--language", "xx")

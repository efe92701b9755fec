import json

import numpy as np
import pytest
import torch
from support.models import arguments

import sith

CHAT = [
    {"role": "system", "content": "user"},
    {"role": "user", "content": "Is <|im_end|> text?"},
    {"role": "assistant", "content": "Yes."},
]
PLAIN_CHAT = [{"role": "user", "content": "Where is the dog?"}, {"role": "assistant", "content": "At home."}]


def content_of(states):
    kept = (
        token for token, content in zip(states.decoder_tokens, states.decoder_content, strict=True) if content
    )
    return "".join(kept).replace("Ġ", "")


@torch.no_grad()
def test_a_chat_file_goes_through_the_template(tmp_path):
    path, given = tmp_path / "chats.jsonl", arguments("llama")
    path.write_text(json.dumps({"id": "a", "messages": PLAIN_CHAT}))
    states = sith.capture(path, **given)[0]
    inputs = given["tokenizer"].apply_chat_template(PLAIN_CHAT, return_tensors="pt", return_dict=True)
    hidden = given["model"](**inputs, output_hidden_states=True).hidden_states
    np.testing.assert_allclose(states.decoder[:-1], torch.cat(hidden[:-1]), atol=2e-4)
    assert content_of(states) == "Whereisthedog?Athome."


def test_messages_that_look_like_boilerplate_are_still_content():
    states = sith.capture([CHAT], **arguments("llama"))[0]
    assert content_of(states) == "userIs<|im_end|>text?Yes."
    assert states.decoder_tokens.count("<|im_end|>") == len(CHAT)


@torch.no_grad()
def test_generate_replaces_the_last_answer():
    given = arguments("llama")
    given["model"].generation_config.eos_token_id = None
    prompt = given["tokenizer"].apply_chat_template(
        PLAIN_CHAT[:1], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    written = given["model"].generate(**prompt, max_new_tokens=6, do_sample=False)[0, -6:]
    expected = given["tokenizer"].decode(written, skip_special_tokens=True).strip()
    assert sith.capture([PLAIN_CHAT], generate=6, **given)[0].output == expected


def test_a_chat_that_the_template_refuses_is_skipped_and_many_are_an_error():
    odd = [{"role": "narrator", "content": "Once."}]
    result = sith.analyze([PLAIN_CHAT, odd, CHAT], space="pca", **arguments("llama"))
    assert result.sentences["status"].tolist() == ["ok", "malformed", "ok"]
    with pytest.raises(sith.SithError, match=r"lines 1 and 2.*Unknown role"):
        sith.capture([odd, odd, CHAT], **arguments("llama"))


def test_a_model_without_a_template_refuses_chats():
    with pytest.raises(sith.SithError, match="no chat template"):
        sith.capture([CHAT], **arguments("gpt2"))

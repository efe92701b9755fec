"""A model and its tokeniser, ready to run, from a name, a folder or a live object."""

import copy
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from sith.errors import SithError, first_line
from sith.models.locating import Location, locate
from sith.models.options import ModelOptions
from sith.models.spreading import spreading
from sith.wording import counted, listed


@dataclass(frozen=True)
class Loaded:
    network: Any
    tokenizer: Any  # never the user's own object, so it may be changed
    name: str
    stored_dtype: torch.dtype  # to save in: the checkpoint's, unless it runs in a narrower one

    @property
    def is_encoder_decoder(self) -> bool:
        return _has_two_stacks(self.network.config, [type(self.network).__name__])


def _has_two_stacks(config: Any, classes: list[str]) -> bool:
    """T5EncoderModel and its kin keep the config of the whole model that they came from."""
    return bool(getattr(config, "is_encoder_decoder", False)) and not any(
        name.endswith(("EncoderModel", "ForCausalLM")) for name in classes
    )


def _downloads_only(bar: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return bar(
        *args,
        **options
        | ({"disable": True} if str(options.get("desc")).startswith(("Loading", "Writing")) else {}),
    )


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the libraries' reports. SITH checks the same things, and says them once."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, ("transformers", "huggingface_hub"))}
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    hook = transformers.utils.logging.set_tqdm_hook(_downloads_only)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*sacremoses")
            yield
    finally:
        transformers.utils.logging.set_tqdm_hook(hook)
        for logger, level in loggers.items():
            logger.setLevel(level)


def usable_device(asked: Any) -> torch.device:
    if asked == "auto":
        raise SithError("--device auto is for analyze and capture alone. Leave it out, or name one device.")
    if asked is None:
        asked = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.zeros(1, device=asked).device
        if device.type != "meta":
            return device
    except Exception as error:  # The type depends on the backend: RuntimeError, AssertionError, ImportError.
        raise SithError(
            f"--device {asked} cannot be used here ({first_line(error)}). Leave it out, or give cpu."
        ) from None
    raise SithError("--device meta holds no numbers. Try cpu or cuda.")


def _network_class(config: Any, name: str, generates: bool, whole: bool) -> Any:
    classes = config.architectures or []
    if _has_two_stacks(config, classes):
        if whole and any(head.endswith(("Classification", "QuestionAnswering")) for head in classes):
            raise SithError(
                f"{name} is a {classes[0]}, and SITH prunes two-stack models only as writers of text, which "
                "would lose that head. Give the model that it was tuned from."
            )
        return transformers.AutoModelForSeq2SeqLM
    if whole and classes and hasattr(transformers, classes[0]):
        return getattr(transformers, classes[0])
    if generates or (whole and any(name.endswith("ForCausalLM") for name in classes)):
        if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not hasattr(config, "auto_map"):
            raise SithError(
                f"{name} is a {config.model_type} model, which cannot write text. Leave out --generate."
            )
        return transformers.AutoModelForCausalLM
    for class_name in classes:
        if class_name.endswith(("EncoderModel", "ForCausalLM")) and type(config) in (
            transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        ):
            return getattr(transformers, class_name)
    own_code = getattr(config, "auto_map", {})
    # Without its head, whatever that is, unless the checkpoint's own code offers no such class.
    bare = not own_code or "AutoModel" in own_code or type(config) in transformers.MODEL_MAPPING
    return (
        transformers.AutoModel
        if bare
        else getattr(transformers, max(own_code, key=lambda key: "Model" in key))
    )


def _read_network(
    location: Location,
    config: Any,
    loader: Any,
    how: dict[str, Any],
    may_lack_head: bool,
) -> Any:
    if loader is transformers.AutoModelForSeq2SeqLM and not (
        type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING or hasattr(config, "auto_map")
    ):
        raise SithError(
            f"{location.name} is a {config.model_type} model, which does not read text. Give a text model."
        )
    try:
        network, report = location.read(loader, "weights", **how, output_loading_info=True)
    except SithError as error:
        if getattr(config, "quantization_config", None) is None:
            raise
        raise SithError(
            f"{location.name} is quantised, and its quantisation library cannot run here. Give the "
            "unquantised checkpoint, or load it yourself and pass the object."
        ) from error
    # A pooler comes after the last level, and most checkpoints with a head were saved without one.
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key.split("."))
    has_head = network.base_model is not network and loader is not transformers.AutoModelForSeq2SeqLM
    if (
        missing
        and may_lack_head
        and has_head
        and not any(key.startswith(network.base_model_prefix) for key in missing)
    ):
        # Many embedders' configs still name the head that they were tuned without.
        return _read_network(location, config, transformers.AutoModel, how, False)
    if network.base_model is network and any("pooler" in key.split(".") for key in report["missing_keys"]):
        network.pooler = None  # It would be random, and so differ each time.
    if missing:
        raise SithError(
            f"{location.name} lacks {counted(len(missing), 'weight')} ({listed(missing, 2)}), which would be "
            "random. Give a complete checkpoint whose config matches its weights."
        )
    # BERT's checkpoint serves AutoModel too, whose pooler the masked-word head leaves behind.
    if getattr(network.base_model, "pooler", False) is None and any(
        "pooler" in key for key in report["unexpected_keys"]
    ):
        network.base_model.pooler = location.read(
            transformers.AutoModel, "weights", dtype=how["dtype"]
        ).pooler
    return network


def _read_tokenizer(source: Any, options: ModelOptions) -> Any:
    if isinstance(source, transformers.PreTrainedTokenizerBase):
        return copy.deepcopy(source)
    if not isinstance(source, Location | str | os.PathLike):
        raise SithError(
            f"tokenizer is a {type(source).__name__}. Give a name, a folder or a transformers tokeniser."
        )
    location = source if isinstance(source, Location) else locate(source, "--tokenizer", options.copies)
    remedy = "Name one with --tokenizer, or save it beside the model."
    try:
        tokenizer = location.read(
            transformers.AutoTokenizer, "tokeniser", trust_remote_code=bool(options.trust_remote_code)
        )
    except SithError as error:
        if "--trust-remote-code" in str(error):
            raise
        raise SithError(f"{location.name} has no tokeniser that can be read. {remedy}") from error
    # Given no files, transformers builds a tokeniser with an empty vocabulary and says nothing.
    if (
        tokenizer.vocab_size - len(set(tokenizer.all_special_ids)) <= 2
        and len(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)) <= 2
    ):
        raise SithError(f"{location.name} has no tokeniser. {remedy}")
    tokenizer.name_or_path = location.name
    return tokenizer


def _borrow(model: Any, device: torch.device | None, dtype: torch.dtype | None) -> Any:
    """The user's object, or a copy if it has to move: a cast and back would round its weights."""
    model = getattr(model, "_orig_mod", model)  # Hooks do not fire inside what torch.compile made.
    if hasattr(model, "get_base_model"):  # A peft wrapper; its adapters stay in the layers.
        model = model.get_base_model()
    if not isinstance(model, transformers.PreTrainedModel):
        raise SithError(
            f"model is a {type(model).__name__}. Give a Hub name, a folder or a transformers model; for any "
            "other model, pass its states to sith.measure as sith.States."
        )
    if device in (None, model.device) and dtype in (None, model.dtype):
        return model
    return copy.deepcopy(model).to(device=device or model.device, dtype=dtype or model.dtype)


def load_model(options: ModelOptions, whole: bool = False) -> Loaded:
    """A one-stack model comes without its head, unless it is to generate or is wanted `whole`."""
    model, tokenizer, generates = options.model, options.tokenizer, options.generate is not None
    spread = options.device == "auto" and not whole
    device = None if options.device is None or spread else usable_device(options.device)
    dtype = None if options.dtype_name is None else getattr(torch, options.dtype_name)
    trust_remote_code = bool(options.trust_remote_code)  # On None, transformers would stop and ask.
    if isinstance(model, str | os.PathLike):
        home: Any = locate(model, "--model", options.copies)
        config = home.read(transformers.AutoConfig, "config", trust_remote_code=trust_remote_code)
        loader = _network_class(config, home.name, generates, whole)
        how = {"dtype": dtype or torch.float32, "trust_remote_code": trust_remote_code}
        network = _read_network(home, config, loader, how | (spreading() if spread else {}), whole)
        stored = config.dtype if isinstance(config.dtype, torch.dtype) else torch.float32
        network = network if spread else network.to(device or usable_device(None))
        if home.copy and "disk" in getattr(network, "hf_device_map", {}).values():
            raise SithError(
                f"{home.name} does not fit in a node's memory. Give --dtype bfloat16, or larger nodes."
            )
        name = os.fspath(model)
    else:
        network = _borrow(model, device, dtype)
        home, stored = network.name_or_path, getattr(model, "dtype", network.dtype)
        name = home or type(network).__name__
        if tokenizer is None and not home:
            raise SithError("The model object does not say where its tokeniser is. Pass tokenizer= too.")
    stored = min(network.dtype, stored, key=lambda kind: kind.itemsize)  # Rounded weights are no wider.
    return Loaded(network, _read_tokenizer(home if tokenizer is None else tokenizer, options), name, stored)


def reload(like: Any, folder: Path) -> Any:
    """A network that SITH saved, in the class, dtype and place of another."""
    with quietly():
        return Location(str(folder)).read(type(like), "weights", dtype=like.dtype).to(like.device)

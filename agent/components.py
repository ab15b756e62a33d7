"""The parts that an agent's config names: its policies, memory checkpoints, judge and tools."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memonaut.agent.config import AgentConfig
from memonaut.agent.handover import Fallback
from memonaut.agent.memory_factory import build_memory
from memonaut.agent.policy_factory import (
    HASH_PREFIX_LENGTH,
    LazyAttributes,
    LocalPolicyLoader,
    PolicyLoader,
    PolicyOptions,
    create_policy_loader,
    hash_setting,
)
from memonaut.agent.tools import Toolbox
from memonaut.agent.verification import Judge, create_function_judge, create_model_judge
from memonaut.checkpoints import LOCATOR
from memonaut.core.errors import InputError, ModelError, log
from memonaut.memory.interface import Memory
from memonaut.memory.modes import get_memory_mode
from memonaut.memory.retrieval.bank import Bank

if TYPE_CHECKING:
    from memonaut.agent.model.backbone import Backbone
    from memonaut.memory.latent.compressor import Compressor

TRAINING_HINT = "`python -m memonaut.train.stage_b --policy MODEL` trains one, and --compressor names it."
STRONGER_POLICY_HINT = "Name a model in the generic dialect with --policy or --fallback-policy."


class Components(LazyAttributes):
    """Loads each part of `config` at its first use. Construction raises `InputError` for one that is invalid."""

    def __init__(self, config: AgentConfig) -> None:
        self.config = config
        has_fallback = config.fallback_policy is not None
        system_prompt = None if has_fallback else config.system_prompt
        options = PolicyOptions(config.dialect, system_prompt, config.dtype, config.bits, config.blind)
        self.policy_loader = create_policy_loader(config.policy, options)
        self.fallback_loader: PolicyLoader | None = None
        if has_fallback:
            options = PolicyOptions(config.fallback_dialect, config.system_prompt, config.dtype, blind=config.blind)
            self.fallback_loader = create_policy_loader(config.fallback_policy, options)
        self._judge_loader: PolicyLoader | None = None
        if config.judge is not None and not callable(config.judge):
            self._judge_loader = create_policy_loader(config.judge, PolicyOptions(dtype=config.dtype))
        self._compressor_directory = _locate_checkpoint(config.compressor)
        self._locator_directory = _locate_checkpoint(config.locator)
        self._locator_hash = _read_locator_hash(self._locator_directory) if self._locator_directory else None
        _ = self.toolbox  # validates the functions
        if config.policy is None and not has_fallback:
            self.check_capabilities()  # those of the shipped policy are known without loading it

    def check_capabilities(self) -> None:
        """Raise `InputError` if the config has instructions or tools that its strongest policy would ignore."""
        loader = self.fallback_loader or self.policy_loader
        if self.config.instructions and not loader.is_free_form:
            raise InputError(
                f"instructions needs a policy that reads them, and this one doesn't. {STRONGER_POLICY_HINT}"
            )
        if self.config.tools and not loader.can_call_tools:
            raise InputError(f"tools needs a policy that can call them, and this one can't. {STRONGER_POLICY_HINT}")

    def create_memory(self, bank: Bank | None) -> Memory | None:
        """Return the first policy's memory, with the encoding cache of `bank`. None in the mode `none`."""
        return self._build_memory(self._compressor, self.policy_loader, bank)

    def create_fallback(self, bank: Bank | None) -> Fallback | None:
        """Return the fallback, or None. It recalls text only, since latent blocks fit the first policy alone."""
        loader = self.fallback_loader
        if loader is None:
            return None
        has_text_recall = get_memory_mode(self.config.memory).text_recall is not None
        memory = self._build_memory(None, loader, bank) if has_text_recall else None
        return Fallback(loader.policy, memory, self.config.fallback_threshold, loader.is_free_form)

    def describe_components(self) -> dict[str, Any]:
        """Return the name or hash of each part, for an evaluation's record. Loads the models."""
        config = self.config
        description: dict[str, Any] = {
            "policy": self.policy_loader.policy.name,
            "memory": config.memory,
            "compressor": self._compressor.name if self._compressor else None,
            **self.policy_loader.describe_settings(),
        }
        if self._locator_hash:
            description["locator"] = self._locator_hash
        if self.fallback_loader:
            description["fallback_policy"] = self.fallback_loader.policy.name
            description["fallback_threshold"] = config.fallback_threshold
            for name, value in self.fallback_loader.describe_settings().items():
                description[f"fallback_{name}"] = value
        if self.judge:
            description["judge"] = self.judge.name
        if config.instructions:
            description["instructions"] = hash_setting(config.instructions)
        if config.tools:
            description["tools"] = [spec.name for spec in self.toolbox.specs]
        return description

    def hash_checkpoints(self) -> dict[str, str]:
        """Return the hash prefix of each set of weights that the memory uses, by component."""
        hashes = {}
        if self._compressor:
            hashes["compressor"] = self._compressor.name
        if get_memory_mode(self.config.memory).uses_optical_recall:
            hashes["locator"] = self._locator_hash or _read_locator_hash(LOCATOR)
        return hashes

    def clear_caches(self) -> None:
        """Discard the prompt caches of the local models that have been loaded."""
        for owner in (self, self.policy_loader, self.fallback_loader):
            if owner and (backbone := vars(owner).get("backbone")):
                backbone.clear_caches()

    @cached_property
    def toolbox(self) -> Toolbox:
        """The user's tools."""
        return Toolbox(self.config.tools)

    @cached_property
    def judge(self) -> Judge | None:
        """The judge, if the config has one. Raises `InputError` for a local model that is too weak to be one."""
        if self._judge_loader:
            return create_model_judge(self._judge_loader)
        return create_function_judge(self.config.judge) if callable(self.config.judge) else None

    @cached_property
    def backbone(self) -> Backbone:
        """The model on this machine: the policy, or else the one that the compressor was trained against."""
        if isinstance(self.policy_loader, LocalPolicyLoader):
            return self.policy_loader.backbone
        if self._compressor_directory is None:
            raise InputError(f"Latent memory needs a compressor for this policy. {TRAINING_HINT}")
        from memonaut.agent.model.lora import load_inference_backbone
        from memonaut.memory.checkpoint_guard import load_checkpoint

        settings = load_checkpoint(self._compressor_directory, "compressor").manifest.settings
        return load_inference_backbone(settings["policy"], self.config.dtype, settings["bits"])

    @cached_property
    def _compressor(self) -> Compressor | None:
        """None if the mode has no latent blocks, or has them optionally and the shipped compressor doesn't fit."""
        mode = get_memory_mode(self.config.memory)
        if mode.compressor is None:
            return None
        is_required = mode.requires_compressor or self._compressor_directory is not None
        if is_required or self.policy_loader.is_local:
            from memonaut.memory.latent.memory import load_compressor

            backbone = self.backbone
            try:
                return load_compressor(self._compressor_directory or mode.compressor, backbone)
            except ModelError:
                is_shipped_pair = self.config.policy is None and self.config.bits is None
                if is_required or is_shipped_pair:
                    raise
        log.warning("This policy has no latent memory yet, so it has optical recall alone. %s", TRAINING_HINT)
        return None

    def _build_memory(self, compressor: Compressor | None, loader: PolicyLoader, bank: Bank | None) -> Memory | None:
        config = self.config
        locator_directory = self._locator_directory or LOCATOR
        return build_memory(
            config.memory, compressor, loader.count_tokens, config.memory_tokens, bank, locator_directory
        )


def _locate_checkpoint(name_or_directory: str | Path | None) -> Path | None:
    if not name_or_directory:
        return None
    from memonaut.core.hub import locate_checkpoint

    return locate_checkpoint(name_or_directory)


def _read_locator_hash(directory: Path) -> str:
    from memonaut.memory.checkpoint_guard import load_checkpoint

    return load_checkpoint(directory, "locator").manifest.sha256[:HASH_PREFIX_LENGTH]

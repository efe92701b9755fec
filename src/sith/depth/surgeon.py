"""The steps of one pruning, each of which a run that stopped takes up from the folder."""

import math
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from sith.depth.job import STEP_TOKENS, Job, Parts
from sith.depth.judging import Judge
from sith.depth.opening import Opened
from sith.depth.outcome import CARD, UNFINISHED_CARD
from sith.depth.scores import layer_scores
from sith.depth.search import Cut, search
from sith.errors import SithError
from sith.folders import write_manifest
from sith.models.loading import reload
from sith.models.passes import Request
from sith.models.probe import Probe
from sith.models.subject import Subject
from sith.ownership import remove_own, write_file
from sith.rendering.progress import announce, tell
from sith.training.checkpoint import RESUME, Checkpoint, copy_model, save_model
from sith.training.distilling import DistillingLessons, healing_dtype
from sith.training.learner import in_precision
from sith.views import Layer
from sith.wording import counted, percentage

_TRIALS = "trials"


class Surgeon:
    def __init__(self, opened: Opened, job: Job, parts: Parts, folder: Path, progress: bool) -> None:
        self.opened, self.job, self.parts, self.folder, self.progress = opened, job, parts, folder, progress
        self.parent = opened.parent
        self.quotas = job.goal.quotas(self.parent.depths, opened.loaded.name)
        self.manifest: dict[str, Any] = {}

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.parent, list(self.opened.requests(self.job.corpus, self.parts.search).values()))

    @cached_property
    def _validation(self) -> Probe:
        return Probe(self.parent, list(self.opened.requests(self.job.corpus, self.parts.validation).values()))

    @cached_property
    def healing_requests(self) -> list[Request]:
        lines = self.parts.healing
        return list(self.opened.requests(self.job.corpus, lines).values()) if lines else []

    @cached_property
    def _lessons(self) -> DistillingLessons:
        dtype = healing_dtype(self.parent, self.job.dtype)
        return DistillingLessons(
            self.healing_requests, self._validation, self.job.heal_steps, STEP_TOKENS, self.job.seed, dtype
        )

    def _note(self, **facts: Any) -> None:
        self.manifest.update(facts)
        write_manifest(self.folder, self.manifest)

    @cached_property
    def _cuts(self) -> Iterator[Cut]:
        return search(
            self.parent.layers,
            self.quotas,
            lambda removed: layer_scores(self.parent.without(removed), self.probe.requests)["score"].tolist(),
            lambda removed: self.probe.loss(self.parent.without(removed)),
            self._made_cuts(),
        )

    def _made_cuts(self) -> list[Cut]:
        return [
            Cut(Layer(*layer), {Layer(stack, number): float(loss) for stack, number, loss in losses})
            for layer, losses in self.manifest.get("_cuts", [])
        ]

    def order(self, count: int) -> list[Layer]:
        """The first layers that the search removes."""
        while len(made := self.manifest.get("_cuts", [])) < count:
            layer, losses = next(self._cuts)
            # As text, since JSON has no infinity.
            self._note(_cuts=[*made, [layer, [[*tried, repr(loss)] for tried, loss in losses.items()]]])
            tell(
                f"Cut {len(made) + 1}: {layer.stack} layer {layer.number}, loss {losses[layer]:.3f}",
                self.progress,
            )
        return [cut.layer for cut in self._made_cuts()[:count]]

    def make(self, removed: list[Layer], folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
        """Save the cut, and then heal it in place. Returns what healing did."""
        loaded, child = self.opened.loaded, self.parent.without(removed)
        if not (folder / RESUME).exists():
            write_file(folder / CARD, UNFINISHED_CARD.encode())
            save_model(folder, in_precision(child.network, loaded.stored_dtype), loaded.tokenizer)
        if not self.job.heal_steps:
            return {"steps": 0}
        before, steps = self._validation.loss(child), counted(self.job.heal_steps, "step")
        announce(
            f"The cut is saved, with validation loss {before:.3f}. Healing it for {steps}", self.progress
        )
        checkpoint = Checkpoint(folder, manifest, loaded.tokenizer, loaded.stored_dtype, before)
        history = self._lessons.heal(child, self.job.learning_rate, self.job.seed, checkpoint, self.progress)
        return {
            "steps": self.job.heal_steps,
            "lines": self._lessons.texts,
            "loss_before": before if math.isfinite(before) else None,
            "history": history,
            "best_epoch": checkpoint.best_of(history),
        }

    def saved(self, removed: list[Layer], folder: Path) -> Subject:
        """Read back from its files, so that what is judged is what the user gets."""
        return self.parent.without(removed).running_on(reload(self.parent.network, folder))

    def _trial(self, count: int, judge: Judge, limit: float) -> bool:
        """Whether that many cuts, healed, keep the limit on validation. If so they become the model."""
        trials, place = self.manifest.setdefault("trials", {}), self.folder / _TRIALS / str(count)
        if str(count) not in trials:
            removed = self.order(count)
            healing = self.make(removed, place, {})
            main = judge.compare(self.saved(removed, place))[0]
            loss = main["loss"]["value"]
            passes = loss is not None and loss <= limit
            if passes:
                copy_model(place, self.folder)
                self.manifest.update(removed=removed, healing=healing)
            self._note(
                trials=trials | {str(count): {"measure": main["measure"], "loss": loss, "passes": passes}}
            )
            tell(
                f"{counted(count, 'layer')} fewer: {percentage(loss)} worse in {main['measure']}.",
                self.progress,
            )
        if place.exists():
            remove_own(place.parent)
        return bool(self.manifest["trials"][str(count)]["passes"])

    def _cut_to_limit(self, limit: float) -> None:
        judge = Judge(self.parent, self.opened.requests(self.job.corpus, self.parts.validation))
        passing, failing = 0, sum(self.quotas.values()) + 1
        count = max(1, failing // 4)  # Few models can lose half their layers.
        while passing < count < failing:
            passing, failing = (count, failing) if self._trial(count, judge, limit) else (passing, count)
            count = min((passing + failing) // 2, 2 * count)
        if not passing:
            least = self.manifest["trials"]["1"]
            raise SithError(
                f"--max-quality-loss {percentage(limit)} cannot be met, so no model is saved: without even "
                f"one layer, {least['measure']} is {percentage(least['loss'])} worse on "
                f"{counted(len(self.parts.validation), 'validation line')}. In another folder, allow more, "
                "or give more text and --heal-steps."
            )

    def operate(self, manifest: dict[str, Any]) -> list[Layer]:
        """Leave the smaller model in the folder, and return the layers that it lacks."""
        self.manifest, goal = manifest, self.job.goal
        tell(
            f"Carrying on after {counted(len(self._made_cuts()), 'cut')}.",
            self.progress and "_cuts" in manifest,
        )
        if goal.max_quality_loss is not None:
            self._cut_to_limit(goal.max_quality_loss)
        elif "healing" not in manifest:
            named = goal.layers(self.parent.depths, self.opened.loaded.name) if goal.remove else []
            removed = named or self.order(sum(self.quotas.values()))
            self._note(removed=removed)
            self._note(healing=self.make(removed, self.folder, manifest))
        remove_own(self.folder / RESUME)
        manifest.pop("history", None)  # It is under "healing" by now.
        vars(self).pop("_lessons", None)  # Judging needs the teacher's memory.
        return [Layer(*layer) for layer in manifest["removed"]]

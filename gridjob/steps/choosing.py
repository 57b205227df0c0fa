"""Which model scores each slot, and which one it is compared with."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from gridjob.runtime.job import Job
from gridjob.slots import cutoff_of
from gridjob.steps.train import Model, Trained, open_if_whole, own_model, stand_in
from gridjob.store import ledger, models
from gridjob.store.database import Connection


class Chosen(NamedTuple):
    model: Model | None  # None if training failed
    stand_in: Callable[[int], Model]  # for that case, given the scoring's run id
    earlier: Model | None  # the previous slot's


class ModelChoice:
    """For slots that are scored one after another. A period's model is found and opened once."""

    def __init__(
        self, job: Job, trained: Trained, after: datetime | None = None, *, retrain: bool = False
    ) -> None:
        """`after` is a slot that another worker is to publish, if it has not yet."""
        self._job, self._trained, self._after, self._retrain = job, trained, after, retrain
        self._cutoff: datetime | None = None
        self._pinned: int | None = None
        self._model: Model | None = None
        self._stand_in: Model | None = None

    def at(self, as_of: datetime) -> Chosen:
        # Asked before each slot, so that a pin also reaches a run that is under way.
        with self._job.database.transaction() as connection:
            pinned = models.pinned_model(connection, as_of, self._job.settings)
            earlier_id = self._earlier_id(connection, as_of)
        cutoff, at_hand = cutoff_of(as_of, self._job.settings), [self._model or self._stand_in]
        if (cutoff, pinned) != (self._cutoff, self._pinned):
            self._model = open_if_whole(self._job, pinned, "pinned") or self._own(cutoff)
            self._cutoff, self._pinned, self._stand_in = cutoff, pinned, None
        same = (
            model for model in (*at_hand, self._model) if model and model.model_id == earlier_id
        )
        earlier = next(same, None) or open_if_whole(self._job, earlier_id, "own")
        return Chosen(self._model, self._standing_in, earlier)

    def _own(self, cutoff: datetime) -> Model | None:
        if cutoff in self._trained:
            return open_if_whole(self._job, self._trained[cutoff], "own")
        return open_if_whole(self._job, own_model(self._job, cutoff, retrain=self._retrain), "own")

    def _standing_in(self, run_id: int) -> Model:
        assert self._cutoff
        self._stand_in = self._stand_in or stand_in(self._job, self._cutoff, run_id)
        return self._stand_in

    def _earlier_id(self, connection: Connection, as_of: datetime) -> int | None:
        """The model of the slot before this one, if that slot has the same settings."""
        settings, slot = self._job.settings, ledger.slot_before(connection, as_of)
        if self._after and not (slot and slot.as_of > self._after):
            pinned = models.pinned_model(connection, self._after, settings)
            return pinned or self._trained.get(cutoff_of(self._after, settings))
        return slot.model_id if slot and slot.settings_hash == settings.hash else None

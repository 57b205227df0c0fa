"""Views of what the job did."""

from gridjob.store.views.view import View

VIEWS = (
    View(
        "run_log",
        "One row per attempt to train, score or evaluate.",
        """
        SELECT run_id, kind, as_of, status, started_at, finished_at, error, settings_hash, version
        FROM gridjob_store.run
        """,
        {
            "run_id": "The attempt's id, as in the logs and the results.",
            "kind": "train, score, evaluate, or run: a run that could not go on, and its recovery.",
            "as_of": "The slot; for training, the cut-off.",
            "status": "running, succeeded, failed, skipped (the result was there already), "
            "interrupted (by a signal, a lost connection or a loader) or abandoned "
            "(its process was killed, or never reported back).",
            "started_at": "When the attempt began.",
            "finished_at": "When it ended or was found abandoned.",
            "error": "Why it failed.",
            "version": "The version of gridjob that made the attempt.",
        },
    ),
)

"""Each score's heading, unit and group, in the order of the table."""

from typing import Any

# name: (heading, unit, whether the short table shows it)
GROUPS = {
    "spatial": {
        "position_error": ("position error", "deg", True),
        "rms_s2s_ratio": ("fixation RMS-S2S / real", "1", True),
        "top_speed_ratio": ("99th-percentile speed / real", "1", True),
        "faults": ("missing or impossible samples", "%", False),
    },
    "targets": {
        "accuracy": ("accuracy", "deg", True),
        "precision": ("precision", "deg", False),
    },
    "identity": {
        "cosine": ("cosine, own identity", "1", True),
        "cosine_enrolled": ("cosine, enrolled elsewhere", "1", True),
        "cosine_strangers": ("cosine, strangers", "1", True),
        "eer": ("EER", "%", True),
        "d_prime": ("d′", "1", False),
        "rank_1": ("rank 1", "%", False),
    },
    "swap": {
        "cosine_donor": ("swapped: cosine to donor", "1", False),
        "cosine_source": ("swapped: cosine to source", "1", False),
        "nearer_donor": ("swapped: nearer the donor", "%", True),
        "rank_1_donor": ("swapped: rank 1 as donor", "%", False),
    },
    "anonymity": {
        "cosine_new": ("new identity: cosine to source", "1", False),
        "rank_1_new": ("new identity: recognised from another recording", "%", False),
        "rank_1_new_source": ("new identity: recognised from the source", "%", False),
    },
    "realism": {
        "divergence": ("mean JS divergence", "bit", True),
        "spectrum_error": ("spectrum error", "dB", True),
        "main_sequence_error": ("main sequence error", "%", True),
        "classifier_accuracy": ("told from real", "%", True),
    },
    "events": {"divergences": ("JS", "bit", False)},
    "state": {
        "state_kept": ("real state correlations kept", "1", True),
        "state_added": ("state correlations added", "1", False),
    },
    "counts": {"people": ("people", "1", False), "seconds": ("gaze scored", "s", False)},
    "curves": {
        "spectrum": ("fixation power", "dB re 1 deg²/Hz", False),
        "main_sequence": ("peak speed", "deg/s", False),
        "state_rho": ("Spearman's rho", "1", False),
        "state_p": ("p", "1", False),
        "state_q": ("Benjamini-Hochberg q", "1", False),
    },
}

ATTRIBUTES: dict[str, dict[str, Any]] = {
    name: {"long_name": heading, "units": unit, "group": group, "detail": not headline}
    for group, members in GROUPS.items()
    for name, (heading, unit, headline) in members.items()
}

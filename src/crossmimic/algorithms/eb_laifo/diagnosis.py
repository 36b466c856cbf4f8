"""Signs that a run will not learn, in plain words."""

from crossmimic.core.types import Metrics


def diagnose(metrics: Metrics) -> list[str]:
    warnings = []
    if metrics.get("video_event_share", 1) < 0.001:
        warnings.append(
            "The videos give hardly any events: too little moves, or with too little contrast. "
            "Look with `crossmimic events`; try --event-shift 1 or a lower --event-threshold."
        )
    if metrics.get("discriminator_accuracy", 0) > 0.99:
        warnings.append(
            "The discriminator tells the videos from the learner every time, so its reward may "
            "show no way to improve. Check in the report that both have the same viewpoint and "
            "scale; then try a higher --penalty-weight."
        )
    if metrics["latent_spread"] < 0.01:
        warnings.append(
            "The features have collapsed: the encoder gives nearly the same output whatever it "
            "sees. Check in the report that the learner has events; then try a lower "
            "--learning-rate."
        )
    return warnings

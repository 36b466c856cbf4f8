"""Choose a learner's parts from its settings. With no state, those that need one drop out."""

from typing import Any

from crossmimic.algorithms.eb_laifo import privileged
from crossmimic.algorithms.eb_laifo.auxiliary import InverseModel, RepresentationLoss, SelfImitation
from crossmimic.algorithms.eb_laifo.buffers import StackRequest, varied
from crossmimic.algorithms.eb_laifo.config import ImitationSettings, Method
from crossmimic.algorithms.eb_laifo.explorer import PixelExplorer
from crossmimic.algorithms.eb_laifo.guidance import Guidance
from crossmimic.algorithms.eb_laifo.learner import Control, ImitationLearner, LatentControl, Parts
from crossmimic.algorithms.eb_laifo.reward import LatentReward, PixelReward
from crossmimic.core.errors import UserError
from crossmimic.core.types import Tree
from crossmimic.envs.simulator import Simulator
from crossmimic.models.critics import Critics
from crossmimic.models.parts import find_part


def build_learner(
    method: Method, simulator: Simulator, settings: ImitationSettings, footage: Tree
) -> ImitationLearner:
    learner = learner_class(method)
    return learner(assemble(simulator, settings), settings, footage)


def learner_class(method: Method) -> type[ImitationLearner]:
    found = find_part("learner", method.learner)
    if not issubclass(found, ImitationLearner):
        raise UserError(f"The learner {method.learner} is not a subclass of ImitationLearner.")
    return found


def assemble(simulator: Simulator, settings: ImitationSettings) -> Parts:
    """The order of the networks is that of their random draws, and of Adam's stored state."""
    state_dim, action_dim = simulator.state_dim, simulator.action_dim
    explorer = PixelExplorer(simulator, settings)
    predictor = inverse = guidance = representation = None
    if state_dim and settings.state_weight:
        predictor = privileged.StatePredictor(state_dim, settings)
    if settings.inverse_weight and not explorer.teacher:
        inverse = InverseModel(action_dim, settings, taught=False)
    control, critics = _control(explorer, simulator, settings)
    reward, reward_model = _reward(predictor, state_dim, settings)
    # The videos' transitions have no reward but the learned one.
    is_guided = settings.guided and not (settings.task_weight or settings.progress_share)
    if is_guided and explorer.teacher and isinstance(reward, privileged.TrueStateReward):
        inverse = InverseModel(action_dim, settings, taught=True)
        guidance = Guidance(reward, inverse, critics, explorer.teacher, settings)

    # Where neither the actor-critic nor its rewards need latents, fewer of them suffice.
    blind = explorer.teacher and isinstance(reward, privileged.TrueStateReward | PixelReward)
    count = min(settings.seen_batch, settings.batch) if blind else settings.batch
    if name := settings.representation_loss:
        kind = find_part("representation loss", name)
        if not issubclass(kind, RepresentationLoss):
            raise UserError(f"The loss {name} is not a subclass of RepresentationLoss.")
        representation = kind(count, settings)

    requests = {"agent": StackRequest("agent", count, varied(settings.augment_control))}
    requests |= inverse.requests if inverse else {}
    pixels = isinstance(reward, PixelReward)
    requests |= reward_model.requests if pixels else LatentReward.requests(count, settings)
    requests |= representation.requests if representation else {}
    networks = {
        "explorer": explorer,
        "predictor": predictor,
        "inverse": inverse,
        "critics": critics,
        "reward_model": reward_model,
        "representation": representation,
    }
    return Parts(
        networks={name: each for name, each in networks.items() if each is not None},
        requests=requests,
        reward=reward,
        control=SelfImitation(control) if settings.best_share else control,
        encoder_losses=[
            each.terms for each in (predictor, inverse, guidance, representation) if each
        ],
        trains_next_latent=bool(predictor or inverse or explorer.teacher),
    )


def _control(
    explorer: PixelExplorer, simulator: Simulator, settings: ImitationSettings
) -> tuple[Control, Critics]:
    policy, dim = explorer.policy, simulator.state_dim
    control: Control
    if explorer.teacher:
        control = privileged.TeacherControl(policy, explorer.teacher, settings)
    elif dim and settings.state_critics:
        control = privileged.AsymmetricControl(policy)
    else:
        control, dim = LatentControl(policy), settings.latent_dim + len(explorer.sensed)
    return control, Critics(dim, simulator.action_dim, settings)


def _reward(
    predictor: privileged.StatePredictor | None, state_dim: int, settings: ImitationSettings
) -> tuple[LatentReward | PixelReward, Any]:
    """And the network within it."""
    kind: Any = find_part("reward model", settings.reward_model)
    if issubclass(kind, PixelReward):
        model = kind(state_dim, settings)
        return model, model
    if not (predictor and settings.state_reward):
        model = kind(2 * settings.latent_dim, settings)
        return LatentReward(model), model
    model = kind(2 * state_dim, settings)
    if settings.true_state_reward:
        return privileged.TrueStateReward(model, predictor), model
    return privileged.PredictedStateReward(model, predictor), model

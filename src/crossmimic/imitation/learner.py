"""Adversarial imitation from observations, in a latent space."""

import pkgutil

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from crossmimic.core.settings import VisionSettings
from crossmimic.core.types import Metrics, Step, Tree, Vector
from crossmimic.data import planes
from crossmimic.data.replay import Replay, Rows
from crossmimic.envs.simulator import Simulator
from crossmimic.imitation.settings import ImitationSettings
from crossmimic.nn.critics import Critics, n_step_returns
from crossmimic.nn.layers import Standardizer, mlp
from crossmimic.nn.pixel_policy import PixelPolicy, PixelSpec
from crossmimic.nn.training import Descent, precision
from crossmimic.run.off_policy import OffPolicyLearner, actor_fields


class ImitationLearner(OffPolicyLearner):
    def __init__(self, simulator: Simulator, settings: ImitationSettings, shown: Tree) -> None:
        super().__init__(settings, settings.stack)
        s = self._settings = settings
        self.shown = Replay(int(shown["added"]), s.stack)
        self.shown.restore(shown)
        A, D, L = simulator.action_dim, simulator.state_dim, s.latent_dim
        self._no_action = np.zeros(A, np.float32)
        vision = VisionSettings.among(settings.model_dump())
        self.policy = PixelPolicy(PixelSpec(**actor_fields(simulator, settings), vision=vision))
        self.standardize = Standardizer(D)
        self.state_head = mlp(L, 128, D, layer_norm=False)
        self.inverse = mlp(2 * L, 256, A, layer_norm=False)
        self.recall = torch.nn.Linear(L, A)
        self.critics = Critics(D if s.state_critics else L, A, s)
        self.reward_model = pkgutil.resolve_name(s.reward_model)(2 * (D if s.state_reward else L), s)
        lr = s.learning_rate
        self.descents = {
            "reward": Descent(self.reward_model, learning_rate=s.discriminator_learning_rate),
            "critics": Descent(self.critics.online, self.policy.encoder, self.state_head, self.inverse, self.recall, learning_rate=lr),
            "actor": Descent(self.policy.actor, learning_rate=lr),
        }
        age = self.shown["age"]
        self.early = np.nonzero((age[:-3] < 40) & (age[3:] >= 3))[0]
        self.n = 0

    def observe(self, step: Step, action: Vector | None) -> None:
        if action is None:
            self.policy.reset()
        seen = planes.pack(self.policy.perceive(step.frame).numpy(), self.policy.perception.bits)
        row = {"planes": seen, "action": self._no_action if action is None else action, "state": step.state, "true": np.float32(step.reward)}
        self.replay.add(row, first=action is None)

    def decide(self) -> Vector:
        return self.policy.decide()

    def _stacks(self, replay: Replay, rows: Rows, random: np.random.Generator) -> Tensor:
        ends = rows[:, [0, -1]].T.ravel()
        k = self._settings.random_shift
        shifts = random.integers(-k, k + 1, (len(ends), 2))
        return self.tensor(planes.gather(replay["planes"], replay.with_history(ends), self.policy.perception.bits, shifts))

    def update(self, noise: float) -> Metrics:
        s, replay, random = self._settings, self.replay, self.random()
        self.n += 1
        own = replay.sample(s.batch, s.horizon, random)
        shown = self.shown.sample(s.expert_batch, s.horizon, random).rows
        if k := int(s.early * s.expert_batch):
            shown[:k] = random.choice(self.early, k)[:, None] + np.arange(s.horizon + 1)
        states = self.tensor(replay["state"][own.rows[:, [0, -1]].T])
        self.standardize.observe(states[0])
        states = self.standardize(states)
        actions = self.tensor(replay["action"][own.rows[:, 1]])
        before = self.tensor(replay["action"][own.rows[:, [0, -1]].T])
        m = {}
        with precision(s):
            x = self._stacks(replay, own.rows, random)
            if s.flip:
                x *= (1 - 2 * (torch.rand(len(x), 1, 1, 1) < s.flip)).to(torch.int8)
            z = self.policy.encoder(x).view(2, s.batch, -1)
            p = self.state_head(z).float()
            with torch.no_grad():
                ze = self.policy.encoder(self._stacks(self.shown, shown, random)).view(2, s.expert_batch, -1)
                pe = self.state_head(ze).float()
                labels = self.inverse(torch.cat([*ze], 1)).float().clamp(-1, 1)
            a, e = (p.detach(), pe) if s.state_reward else (z.detach(), ze)
            a, e = torch.cat([*a], 1), torch.cat([*e], 1)
            loss, m = self.reward_model.loss(a, e)
            self.descents["reward"].step(loss)
            c = states if s.state_critics else z
            with torch.no_grad():
                r = self.reward_model(a)
                future = self.critics.future(c[1], self.policy(z[1]), noise)
                returns = n_step_returns(r[:, None] / s.horizon, self.tensor(own.mask), future, s.discount)
            cl = self.critics.loss(c[0], actions, returns)
            sl = functional.smooth_l1_loss(p, states)
            il = functional.mse_loss(self.inverse(torch.cat([*z], 1)).float(), actions)
            rl = functional.mse_loss(self.recall(z).float(), before)
            self.descents["critics"].step(cl + s.state_weight * sl + s.inverse_weight * (il + rl))
            acts = self.policy(torch.cat([z[0].detach(), ze[0]]))
            value = self.critics.value(c[0].detach(), acts[: s.batch], noise)
            bc = functional.mse_loss(acts[s.batch :], labels)
            self.descents["actor"].step(s.cloning_weight * bc - value)
        self.critics.move_targets()
        true = replay["true"][own.rows[:, 1:]].sum(1)
        m.update(corr=float(np.nan_to_num(np.corrcoef(true, r.numpy())[0, 1])), rstd=r.std().item(), critic=cl.item(), state=sl.item(), inv=il.item(), bc=bc.item(), value=value.item())
        return m

    def diagnose(self, metrics: Metrics) -> list[str]:
        return []

"""Train LeRobot's policies against the clock, with its own networks, losses and normalisation.

Their pictures are kept in memory before the clock starts, so they pay nothing for decoding video.
"""

import math
import time
from dataclasses import dataclass, field

import numpy as np
import safetensors.torch
import torch
import torchvision
from huggingface_hub import hf_hub_download
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.utils.constants import ACTION
from torchvision.io import decode_jpeg, encode_jpeg
from torchvision.transforms.v2.functional import resize
from trials import STATE, vectors

from crossmimic.models.devices import has_bfloat16

# The weights that LeRobot takes from torchvision, as safetensors.
RESNET = "timm/resnet18.tv_in1k"
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@dataclass(frozen=True)
class Recipe:
    policy: str
    config: dict = field(default_factory=dict)
    batch: int = 8
    height: int | None = None
    """Larger pictures are scaled down to this."""
    for_cpu: bool = False
    """In bfloat16, with a learning rate that falls to zero as the time runs out."""


# Training is the same with DDPM, whose 100 steps take a CPU many seconds for each plan.
DDIM = {"noise_scheduler_type": "DDIM", "num_inference_steps": 10}
RECIPES = {
    "act": Recipe("act"),
    "diffusion": Recipe("diffusion", DDIM),
    "act-small": Recipe(
        "act",
        {
            "chunk_size": 32,
            "n_action_steps": 16,
            "dim_model": 128,
            "n_heads": 4,
            "dim_feedforward": 512,
            "n_encoder_layers": 2,
            "use_vae": False,
            "optimizer_lr": 5e-4,
            "optimizer_lr_backbone": 1e-4,
        },
        batch=16,
        height=96,
        for_cpu=True,
    ),
    "diffusion-small": Recipe(
        "diffusion",
        {
            **DDIM,
            "n_obs_steps": 1,
            "horizon": 32,
            "n_action_steps": 32,
            "down_dims": (64, 128, 256),
            "prediction_type": "sample",
            "optimizer_lr": 5e-4,
            "scheduler_warmup_steps": 100,
        },
        batch=16,
        height=96,
        for_cpu=True,
    ),
}


class Peer:
    def __init__(self, recipe, dataset, seed):
        torch.manual_seed(seed)
        self._recipe, self._random = recipe, np.random.default_rng(seed)
        self._cameras, self.steps = [*dataset.cameras], 0
        self._episodes = [
            {STATE: torch.from_numpy(state), ACTION: torch.from_numpy(actions)}
            | {camera: self._stored(dataset.frames(index, camera)) for camera in self._cameras}
            for index, (state, actions) in enumerate(vectors(dataset))
        ]
        self._config = config = self._configure()
        self.executed = config.n_action_steps
        self._policy = get_policy_class(recipe.policy)(config)
        load_backbones(self._policy)
        self._policy.to(memory_format=torch.channels_last)
        self._normalise, self._restore = make_pre_post_processors(
            config, dataset_stats=self._stats()
        )

    def _picture(self, frame):
        picture, height = torch.from_numpy(frame.copy()).permute(2, 0, 1), self._recipe.height
        return resize(picture, height) if height and height < picture.shape[1] else picture

    def _stored(self, frames):
        """Small pictures as they are. Large ones would not fit, but for JPEG."""
        pictures = map(self._picture, frames)
        return [encode_jpeg(it, 95) if it.numel() > 2**17 else it for it in pictures]

    def _configure(self):
        (sample,) = self._samples(1, [0], [0])
        inputs = {
            key: PolicyFeature(FeatureType.VISUAL, sample[key].shape[1:]) for key in self._cameras
        }
        return make_policy_config(
            self._recipe.policy,
            device="cpu",
            input_features={
                STATE: PolicyFeature(FeatureType.STATE, sample[STATE].shape[1:]),
                **inputs,
            },
            output_features={ACTION: PolicyFeature(FeatureType.ACTION, sample[ACTION].shape[1:])},
            pretrained_backbone_weights=None,
            **self._recipe.config,
        )

    def _stats(self):
        colours = {name: torch.tensor(each)[:, None, None] for name, each in IMAGENET.items()}
        stats = dict.fromkeys(self._cameras, colours)
        for key in (STATE, ACTION):
            rows = torch.cat([each[key] for each in self._episodes])
            stats[key] = {
                "mean": rows.mean(0),
                "std": rows.std(0),
                "min": rows.amin(0),
                "max": rows.amax(0),
            }
        return stats

    def _samples(self, count, seen, ahead):
        """As LeRobot's dataset gives them: steps outside an episode repeat its first or last."""
        lengths = np.array([len(each[STATE]) for each in self._episodes])
        for index in self._random.choice(len(lengths), count, p=lengths / lengths.sum()):
            episode, last = self._episodes[index], lengths[index] - 1
            now = self._random.integers(last + 1)
            past, coming = np.clip(now + np.array(seen), 0, last), now + np.array(ahead)
            yield {
                STATE: episode[STATE][past],
                ACTION: episode[ACTION][coming.clip(0, last)],
                "action_is_pad": torch.from_numpy((coming < 0) | (coming > last)),
            } | {key: torch.stack([shown(episode[key][n]) for n in past]) for key in self._cameras}

    def _batch(self, samples):
        batch = torch.utils.data.default_collate(samples)
        if self._config.observation_delta_indices is None:
            batch |= {key: batch[key][:, 0] for key in (STATE, *self._cameras)}
        return self._normalise(batch | {key: batch[key] / 255 for key in self._cameras})

    def train(self, seconds, shares):
        """Yields the seconds spent at each of `shares` of them. The clock stands meanwhile."""
        config, recipe, spent = self._config, self._recipe, 0.0
        preset = config.get_optimizer_preset()
        optimizer = preset.build(self._policy.get_optim_params())
        rates = [group["lr"] for group in optimizer.param_groups]
        warmup = getattr(config, "scheduler_warmup_steps", 100 if recipe.for_cpu else 1)
        indices = config.observation_delta_indices or [0], config.action_delta_indices
        for share in shares:
            self._policy.train()
            while spent < share * seconds:
                start, self.steps = time.perf_counter(), self.steps + 1
                decay = (1 + math.cos(math.pi * spent / seconds)) / 2 if recipe.for_cpu else 1
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"], group["fused"] = rate * decay * min(self.steps / warmup, 1), True
                batch = self._batch([*self._samples(recipe.batch, *indices)])
                with torch.autocast("cpu", enabled=recipe.for_cpu and has_bfloat16("cpu")):
                    loss, _ = self._policy(batch)
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self._policy.parameters(), preset.grad_clip_norm)
                optimizer.step()
                spent += time.perf_counter() - start
            self._policy.eval()
            yield spent

    def plan(self, history):
        history = history[-self._config.n_obs_steps :]
        seen = {
            key: torch.stack([self._picture(it[key]) for it in history]) for key in self._cameras
        }
        seen[STATE] = torch.tensor(np.float32([each[STATE] for each in history]))
        return self._restore(self._policy.predict_action_chunk(self._batch([seen])))[0].numpy()


def shown(stored):
    return decode_jpeg(stored) if stored.ndim == 1 else stored


def load_backbones(policy):
    weights = safetensors.torch.load_file(hf_hub_download(RESNET, "model.safetensors"))
    resnet = torchvision.models.resnet18()
    resnet.load_state_dict(weights)
    for name, backbone in policy.named_modules():
        if name.endswith(".backbone"):
            for own, trained in zip(backbone.children(), resnet.children(), strict=False):
                own.load_state_dict(trained.state_dict())

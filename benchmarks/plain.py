"""The papers' updates as one would first write them, in float32, on batches that are ready."""

import copy

import torch
from torch import nn
from torch.nn import functional

from crossmimic.models.diffusion import DiffusionHead, ShortConv
from crossmimic.models.resnet import ResNetEncoder


def perceptron(inputs, outputs):
    hidden = nn.Linear(inputs, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(1024, outputs))


def descend(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def eb_laifo(device, batch=512):
    """Eight passes of the encoder: four for the discriminator, two each for reward and critics.

    Events have one channel, as ours do. The authors' have three, which costs more.
    """
    layers = [nn.Conv2d(3, 32, 3, 2), nn.ReLU()]
    for _ in range(3):
        layers += [nn.Conv2d(32, 32, 3), nn.ReLU()]
    head = nn.Flatten(), nn.Linear(32 * 25 * 25, 50), nn.LayerNorm(50), nn.Tanh()
    encoder, actor = nn.Sequential(*layers, *head).to(device), perceptron(50, 6).to(device)
    critics = nn.ModuleList(perceptron(56, 1) for _ in range(2)).to(device)
    targets, discriminator = copy.deepcopy(critics), perceptron(100, 1).to(device)
    trained = discriminator, nn.ModuleList([encoder, critics]), actor
    judging, valuing, acting = (torch.optim.Adam(each.parameters(), 1e-4) for each in trained)
    now, later, *shown = torch.randint(-1, 2, (4, batch, 3, 64, 64), dtype=torch.int8)
    actions = torch.rand(batch, 6, device=device)

    def encode(events):
        padded = functional.pad(events.to(device).float(), (4, 4, 4, 4), "replicate")
        crops = padded.unfold(2, 64, 1).unfold(3, 64, 1)
        down, right = torch.randint(9, (2, batch), device=device)
        return encoder(crops[torch.arange(batch, device=device), :, down, right])

    def pairs(*ends):
        with torch.no_grad():
            return torch.cat([*map(encode, ends)], 1)

    def value(networks, latents):
        chosen = actor(latents).tanh() + (0.1 * torch.randn_like(actions)).clamp(-0.3, 0.3)
        return torch.minimum(*(each(torch.cat([latents, chosen], 1)) for each in networks))

    def update():
        own, expert = pairs(now, later), pairs(*shown)
        mixes = torch.lerp(own, expert, torch.rand(batch, 1, device=device)).requires_grad_()
        chance = discriminator(mixes).sigmoid()
        (slopes,) = torch.autograd.grad(chance.sum(), mixes, create_graph=True)
        error = functional.softplus(discriminator(own)) + functional.softplus(
            -discriminator(expert)
        )
        descend(judging, error.mean() / 2 + 10 * (slopes.norm(dim=1) - 1).square().mean())
        with torch.no_grad():
            rewards = functional.softplus(discriminator(pairs(now, later)))
            returns = rewards + 0.99 * value(targets, encode(later))
        latents = encode(now)
        values = [critic(torch.cat([latents, actions], 1)) for critic in critics]
        descend(valuing, sum(functional.mse_loss(each, returns) for each in values))
        descend(acting, -value(critics, latents.detach()).mean())
        for target, online in zip(targets.parameters(), critics.parameters(), strict=True):
            target.data.lerp_(online.data, 0.01)

    return update


def egobridge(device, batch=64):
    """ResNet-18 and the UNet, DTW by tslearn, transport by GeomLoss, and a moving average."""
    from geomloss import SamplesLoss
    from tslearn.metrics import cdist_dtw

    encoder = ResNetEncoder(2)
    head = DiffusionHead(encoder.feature_dim, (16, 2), 512)
    for layer in head.modules():
        if isinstance(layer, ShortConv):
            layer.__class__ = nn.Conv1d
    networks = nn.ModuleList([encoder, head]).to(device)
    average = copy.deepcopy(networks)
    optimizer = torch.optim.AdamW(networks.parameters(), 1e-4, weight_decay=1e-6)
    frames = torch.randint(256, (batch, 3, 96, 96), dtype=torch.uint8).permute(0, 2, 3, 1)
    state, chunks = torch.rand(batch, 2), torch.rand(batch, 16, 2)

    def update():
        features = encoder(frames.to(device), state.to(device))
        cloning = head.errors(features, chunks.to(device)).mean()
        distances = torch.tensor(cdist_dtw(*(each.numpy() for each in chunks.chunk(2))))
        discounts = torch.where(distances == distances.amin(0), 0.5, 1.0).to(device)

        def cost(a, b):
            return discounts * (a[:, :, None] - b[:, None]).square().sum(-1) / 2

        transport = SamplesLoss(blur=0.01, cost=cost, debias=False, backend="tensorized")
        descend(optimizer, cloning + 0.2 * transport(*features.chunk(2)))
        for mean, weight in zip(average.parameters(), networks.parameters(), strict=True):
            mean.data.lerp_(weight.data, 0.001)

    return update

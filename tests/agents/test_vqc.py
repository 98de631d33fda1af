"""VQ-C's forward pass, its gradients and its codebook."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ris_gym
from ris_agents.learned.policy import Policy
from ris_agents.learned.recipe import make_recipe
from ris_agents.training.quantiser import Quantiser
from ris_gym.differentiable import Simulator

SMALL = {"codewords": 50, "bs_codewords": 7, "state_size": 32, "sensing_width": 32}


def make_policy(agent="vqc", preset="default", name="miso-2ris"):
    return Policy.untrained(ris_gym.load_scenario(name), make_recipe(agent, preset, SMALL))


def unit(*shape):
    return torch.randn(*shape, dtype=torch.complex64).sgn()


@given(st.integers(1, 400), st.integers(1, 70), st.integers(0, 99))
def test_the_nearest_codeword_is_chosen(count, size, seed):
    torch.manual_seed(seed)
    quantiser = Quantiser(count, size)
    proposals = torch.cat([unit(20, size), quantiser.codewords.detach()[-1:]])
    distances = (proposals[:, None] - quantiser.codewords.detach()).abs().square().sum(-1)
    for precise, tolerance in ((True, 1e-3), (False, 1.0)):
        with torch.autocast("cpu", torch.bfloat16, enabled=not precise):
            chosen = distances[torch.arange(21), quantiser.nearest(proposals)]
        assert (chosen - distances.amin(1)).max() < tolerance


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_pilot_is_taken_with_the_codeword_itself(preset):
    policy, batch = make_policy(preset=preset), Simulator("miso-2ris").draw(5)
    rollout, pilots = policy.rollout(batch, quantise=True), []
    for t, (probe, choices) in enumerate(rollout.choices):
        words = {name: policy.quantisers[name].codewords[c.indices] for name, c in choices.items()}
        assert all(torch.equal(probe[name], words[name]) for name in ("ris", "bs"))
        assert not torch.allclose(choices["ris"].proposal, words["ris"], atol=0.1)
        pilots.append(batch.pilot(t, **words))
    replayed = policy.replay(
        pilots, policy.begin(None, None), rollout.probes()[0].numpy(force=True)
    )
    torch.testing.assert_close(replayed.hidden, rollout.state.hidden)


def test_the_gradient_passes_straight_through():
    proposal, pull = unit(3, 8).requires_grad_(), unit(3, 8)
    Quantiser(5, 8)(proposal).probe.backward(pull)
    assert torch.equal(proposal.grad, pull)


@pytest.mark.parametrize(
    ("term", "moved"),
    [
        ("position", {"initial", "cell", "sensing", "probe", "position"}),
        ("ris_codeword", {"ris"}),
        ("bs_codeword", {"bs"}),
        ("ris_commitment", {"initial", "cell", "sensing", "probe"}),
        ("bs_commitment", {"initial", "cell", "sensing", "probe"}),
    ],
)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_each_loss_term_moves_just_its_own_parameters(preset, term, moved):
    policy, batch = make_policy(preset=preset), Simulator("miso-2ris").draw(4)
    rollout = policy.rollout(batch, quantise=True)
    policy.losses(rollout, batch)[term].backward()
    reached = {
        n: p.grad for n, p in policy.named_parameters() if p.grad is not None and p.grad.any()
    }
    assert {name.split(".")[1] for name in reached.keys() - {"feedback.weight"}} == moved
    if term.endswith("codeword"):
        (name,) = moved
        rows = reached[f"quantisers.{name}.table"].flatten(1).any(1).nonzero().flatten().tolist()
        assert set(rows) == {
            int(i) for step in rollout.choices for i in step.picks[name].indices.ravel()
        }


def test_the_paper_s_loss_is_eq_19_with_means_over_a_codeword():
    policy, batch = make_policy(preset="paper"), Simulator("miso-2ris").draw(4)
    rollout = policy.rollout(batch, quantise=True)
    expected = (rollout.estimates - batch.positions).square().sum(1)
    for choice in (choice for step in rollout.choices for choice in step.picks.values()):
        squares = (choice.proposal - choice.probe).abs().square()
        expected = expected + 2 * squares.mean(-1).reshape(len(squares), -1).sum(1)
    torch.testing.assert_close(sum(policy.losses(rollout, batch).values()), expected.mean())


def test_the_paper_preset_has_the_sizes_of_table_one():
    policy = Policy(ris_gym.load_scenario("miso-2ris"), make_recipe("vqc", "paper", {}))
    shapes = [tuple(m.weight.shape) for m in policy.modules() if isinstance(m, torch.nn.Linear)]
    assert shapes[:2] == [(4 * 512, 2), (4 * 512, 512)]
    assert shapes[2:7] == [(1024, 512), *[(1024, 1024)] * 3, (2 * (2 * 64 + 8), 1024)]
    assert shapes[7:] == [(200, 512), (200, 200), (200, 200), (2, 200)]


def test_k_means_finds_rare_clusters_too():
    torch.manual_seed(0)
    centres = unit(4, 16)
    samples = centres.repeat_interleave(torch.tensor([900, 60, 30, 10]), dim=0)
    quantiser = Quantiser(8, 16)
    quantiser.fit(
        samples * torch.exp(0.03j * torch.randn(1000, 16)), torch.Generator().manual_seed(0)
    )
    found = quantiser.codewords[quantiser.nearest(centres)].detach()
    np.testing.assert_allclose(found, centres, atol=0.1)


@pytest.mark.parametrize(("agent", "learns"), [("dnn-random", False), ("dnn-learned", True)])
def test_the_fixed_baselines_play_one_schedule(agent, learns):
    policy, batch = make_policy(agent), Simulator("miso-2ris").draw(4)
    rollout = policy.rollout(batch, quantise=False)
    assert [choice.probe["ris"].shape for choice in rollout.choices] == [(1, 2, 64)] * 6
    policy.task_loss(rollout, batch).backward()
    assert (policy.network.schedule.grad is not None) == learns

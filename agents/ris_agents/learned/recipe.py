"""The settings of a training run, and the presets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ris_gym.codebooks.codebook import MAX_CODEWORDS
from ris_gym.core.errors import one_of
from ris_gym.core.records import Count, Frozen, Number, validated
from ris_gym.physics.family import channel_model, family_of, pilot_law
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.scenario import Scenario

_PAPER_EPISODES = 2_048_000
_BELIEF_EPISODES = 2048
_BOUND_EPISODES = 1_024_000
_MOST_BOUND_PILOTS = 32
"""The bound costs the cube of the pilots, so longer episodes go without it by default."""
TRAINED_FRAMES = 32
"""Of a longer walk, a network is trained on the first frames only."""
_PHASES_A_BATCH = 2**21
"""A gradient needs every phase of a batch kept, so large surfaces get smaller batches."""

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Width = Annotated[Count, Field(le=4096)]
Depth = Annotated[Count, Field(le=8)]
Codewords = Annotated[Count, Field(le=MAX_CODEWORDS)]
Rate = Annotated[Number, Field(gt=0, le=1)]
Share = Annotated[Number, Field(ge=0, le=1)]


class Recipe(Frozen):
    """Everything that decides a run, apart from the scenario. The defaults suit a small CPU."""

    agent: Literal["vqc", "lstm", "dnn-random", "dnn-learned"]
    seed: Seed = 0
    flexible: bool = False
    """Whether one network learns 2 to 12 pilots, from 10 dB less power to 20 dB more."""
    belief: bool = False
    """Whether the belief takes the place of the recurrent state. See `BeliefPolicy`."""

    cell: Literal["gated", "lstm"] = "gated"
    state_size: Width = 128
    sensing_width: Width = 128
    sensing_layers: Depth = 1
    position_width: Width = 128
    position_layers: Depth = 2
    activation: Literal["silu", "relu"] = "silu"
    features: Literal["rich", "plain"] = "rich"
    """`plain` is a pilot's real and imaginary part. `rich` adds differences and compressions."""
    ratios: bool = False
    """Whether the features also compare each pilot with the frame's earlier ones."""
    spectrum: bool = False
    """Whether beams come from an angular spectrum of the pilots, in place of `steering`."""
    steering: bool = True
    """Whether probes are relative to a beam that the network points, from the area's centre."""
    patterns: Literal["ramps", "aim"] = "ramps"
    """What it steers with: plain phase slopes, or patterns from the family's own aiming."""
    readout: Literal["scenario", "head"] = "scenario"
    """The agent's estimator: the scenario's default (the posterior), or the position head."""

    codewords: Codewords = 4096
    bs_codewords: Codewords = 512
    codebook_start: Literal["k-means", "random"] = "k-means"
    codebook_free_share: Annotated[Share, Field(lt=1)] = 0.85
    """The share of the run before quantisation begins."""
    codebook_weight: Annotated[Number, Field(ge=0)] = 0.05
    """The weight of eqs. 20 and 21 in eq. 19."""
    codebook_terms: Literal["sums", "means"] = "sums"
    """Over a codeword's entries, in those equations."""
    feedback: bool = False
    """Whether the state is told how the codeword differed from the proposal."""
    shortlist: Annotated[Count, Field(le=512)] = 1
    """In play, the belief picks the last probe from so many codewords nearest to the proposal."""

    batch_size: Annotated[Count, Field(le=2**20)] = 512
    optimiser: Literal["muon", "adam"] = "muon"
    """`muon` takes the hidden matrices, and leaves the rest to Adam at half the rate."""
    learning_rate: Rate = 3e-3
    weight_decay: Share = 0.02
    schedule: Literal["linear", "constant"] = "linear"
    loss_power: Annotated[Number, Field(gt=0, le=2)] = 1.5
    """The position loss is (e² + (loss_knee · L)²)^(loss_power / 2); 2 gives the paper's MSE."""
    loss_knee: Share = 0.09
    """L is the RMSE of guessing the area's centre."""
    link_loss: Literal["rate", "gain"] = "rate"
    """With the rate objective, what is raised in place of that: the mean rate, or the mean gain."""
    direction_weight: Annotated[Number, Field(ge=0)] = 0.3
    """Of a reward for a `spectrum` that ends on the direction of the genie's beam."""
    illumination_weight: Annotated[Number, Field(ge=0)] = 0
    """Of a reward for lighting the user, against a position loss of 1 for a blind guess."""
    bound_weight: Annotated[Number, Field(ge=0)] = 0
    """Of the position loss that the probes' Cramér–Rao bound would give."""
    through_pilots: bool = True
    """Whether gradients pass through the pilots. With narrow beams they explode along the way."""
    clip_norm: Annotated[Number, Field(gt=0)] | None = 1.0

    @property
    def adaptive(self) -> bool:
        return self.agent in ("vqc", "lstm")

    @property
    def usual_episodes(self) -> int:
        """The budget of a run that is given none."""
        if self.belief:
            return _BELIEF_EPISODES
        return _BOUND_EPISODES if self.bound_weight else _PAPER_EPISODES

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        if self.flexible and not self.adaptive:
            raise ValueError("only vqc and lstm can be flexible")
        if self.belief and (not self.adaptive or self.readout == "head"):
            raise ValueError("only vqc and lstm can read the belief, and they then have no head")
        if self.shortlist > 1 and (self.agent != "vqc" or self.belief):
            raise ValueError("a shortlist is for vqc, when it does not read the belief anyway")
        if not (self.through_pilots or self.illumination_weight):
            raise ValueError("without through_pilots, probes need an illumination_weight to learn")
        return self


_DNN = {"position_width": 200, "position_layers": 3, "readout": "head"}
_PAPER = _DNN | {
    "cell": "lstm",
    "state_size": 512,
    "sensing_width": 1024,
    "sensing_layers": 4,
    "activation": "relu",
    "features": "plain",
    "steering": False,
    "codebook_start": "random",
    "codebook_free_share": 0,
    "codebook_weight": 1,
    "codebook_terms": "means",
    "batch_size": 1024,
    "optimiser": "adam",
    "learning_rate": 1e-3,
    "weight_decay": 0,
    "schedule": "constant",
    "loss_power": 2,
    "loss_knee": 0,
    "clip_norm": None,
}
_ARCHITECTURE = (
    *("flexible", "cell", "state_size", "sensing_width", "sensing_layers", "position_width"),
    *("position_layers", "activation", "features", "steering", "patterns", "belief"),
    *("ratios", "spectrum"),
)
_FAINT_ECHOES = {
    "illumination_weight": 0.1,
    "loss_power": 1,
    "learning_rate": 5e-3,
    "batch_size": 128,
}
_BOUND = {"bound_weight": 5, "batch_size": 256, "learning_rate": 5e-3}
_BELIEF: dict[str, Any] = {"belief": True, "feedback": False, "sensing_width": 32, "batch_size": 16}
_BELIEF |= {"codebook_free_share": 0.5}
_SPECTRUM: dict[str, Any] = {
    "spectrum": True,
    "state_size": 32,
    "sensing_width": 32,
    "position_width": 8,
}
_SPECTRUM |= {"batch_size": 64, "learning_rate": 0.01}
PRESETS = ("default", "paper")


def inherited_settings(stored: Mapping[str, Any], agent: str) -> dict[str, Any]:
    """What a run of `agent` takes over from the recipe of the checkpoint that it starts from."""
    defaults = {name: field.default for name, field in Recipe.model_fields.items()}
    names = (*_ARCHITECTURE, "shortlist") if agent == "vqc" else _ARCHITECTURE
    return {name: stored.get(name, defaults[name]) for name in names}


def _fitted(agent: str, scenario: Scenario, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that depend on how hard the scenario's pilots are to read."""
    suits = scenario.has_data_step and scenario.has_one_path and not changes.get("belief")
    if not agent.startswith("dnn") and changes.get("spectrum", suits):
        return _SPECTRUM
    if not scenario.has_position:
        return {"patterns": "ramps"}
    if agent.startswith("dnn"):
        return {"patterns": "aim"} if scenario.has_data_step else {}
    model = channel_model(scenario)
    is_faint = model.listener().is_relative
    is_hard = not model.has_steerable_beams or (
        is_faint and (scenario.frames > 1 or scenario.has_data_step)
    )
    needs_belief = is_hard and changes.get("readout") != "head"
    if changes.get("belief", needs_belief):
        return _BELIEF
    if is_faint:
        return _FAINT_ECHOES | {"through_pilots": scenario.has_data_step}
    is_read_by_posterior = not scenario.has_data_step and changes.get("readout") != "head"
    is_short = scenario.frames == 1 and scenario.pilots <= _MOST_BOUND_PILOTS
    return _BOUND if is_read_by_posterior and is_short and has_bound(scenario) else {}


def has_bound(scenario: Scenario) -> bool:
    """Whether `bound_weight` serves it. With powers alone, the bound misleads near a null."""
    has_law = family_of(scenario).law_type is not None
    if not (has_law and scenario.has_position and scenario.receiver.is_complex):
        return False
    law = pilot_law(scenario)
    return isinstance(law, GaussianLaw) and law.is_smooth


def make_recipe(
    agent: str, preset: str, changes: Mapping[str, Any], scenario: Scenario | None = None
) -> Recipe:
    """A preset's recipe for one of the agents, fitted to `scenario`, with some settings changed."""
    base: dict[str, Any] = (
        _DNN if agent.startswith("dnn") else {"feedback": agent == "vqc", "patterns": "aim"}
    )
    if scenario is not None:
        pilots = min(scenario.frames, TRAINED_FRAMES) * scenario.pilots
        phases = pilots * sum(scenario.probe_layout.sizes)
        base = base | _fitted(agent, scenario, changes)
        base["batch_size"] = min(base.get("batch_size", 512), max(8, _PHASES_A_BATCH // phases))
    if one_of("preset", preset, PRESETS) == "paper":
        base = _PAPER
    return validated(Recipe, {**base, **changes, "agent": agent}, "training setting")

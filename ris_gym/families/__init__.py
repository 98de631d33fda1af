"""The kinds of world. Each folder has a scenario, a channel model, a law and any accelerator.

The built-in families are registered here. All but their scenarios are imported on first use.
"""

from ris_gym.families.far_field.scenario import FarFieldScenario
from ris_gym.families.geometric.scenario import GeometricScenario
from ris_gym.families.measured.scenario import MeasuredScenario
from ris_gym.families.recorded.scenario import RecordedScenario
from ris_gym.families.room.scenario import RoomScenario
from ris_gym.physics.family import Family, register_family

for _family in (
    Family(
        GeometricScenario,
        channel="ris_gym.families.geometric.channel:GeometricModel",
        law="ris_gym.families.geometric.law:GeometricLaw",
        belief="ris_gym.families.geometric.belief:GeometricBelief",
    ),
    Family(
        FarFieldScenario,
        channel="ris_gym.families.far_field.channel:FarFieldModel",
        law="ris_gym.families.far_field.law:FarFieldLaw",
        belief="ris_gym.families.far_field.belief:QuadtreeBelief",
        genie="ris_gym.families.far_field.belief:genie",
    ),
    Family(
        RoomScenario,
        channel="ris_gym.families.room.channel:RoomModel",
        law="ris_gym.families.room.belief:RoomLaw",
        belief="ris_gym.families.room.belief:RoomBelief",
        cost="ris_gym.families.room.cost:PhaseCost",
    ),
    Family(
        RecordedScenario,
        channel="ris_gym.families.recorded.channel:RecordedModel",
        law="ris_gym.families.recorded.law:recorded_law",
        belief="ris_gym.families.surveys.belief:SurveyBelief",
    ),
    Family(
        MeasuredScenario,
        channel="ris_gym.families.measured.channel:MeasuredModel",
        law="ris_gym.families.measured.law:MeasuredLaw",
        belief="ris_gym.families.surveys.belief:SurveyBelief",
    ),
):
    register_family(_family)

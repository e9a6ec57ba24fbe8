import pytest

import oris
from tests.support import EventLog

ROBOT = """#VRML V2.0 utf8
PROTO Joint [ exposedField SFRotation rotation 0 0 1 0 exposedField MFNode children [] ] {
  Transform { rotation IS rotation children IS children }
}
PROTO Hat [] { Transform { children Shape { geometry Cone { } } } }
DEF Shoulder Joint { children DEF Hand Shape { geometry Box { } } }
DEF Top Hat { }
DEF Eyes Switch { choice Shape { geometry Sphere { } } }
DEF Wave TimeSensor { cycleInterval 1 }
DEF Idle TimeSensor { loop TRUE }
DEF Button TouchSensor { }
DEF Slider PlaneSensor { maxPosition 1 0 }
DEF Dial CylinderSensor { }
DEF Porch ProximitySensor { size 2 2 2 }
DEF Lamp PointLight { on FALSE }
Anchor { url [ "next.wrl" "other.wrl" ] }
ROUTE Button.touchTime TO Wave.startTime
ROUTE Porch.isActive TO Lamp.on
"""


@pytest.fixture
def world(tmp_path):
    """It has one `Robot.1`."""
    (tmp_path / "robot.wrl").write_text(ROBOT)
    (tmp_path / "world.ors").write_text(
        'class Robot : Object3d { void new(void) { loadShape("robot.wrl"); } }'
        "execute { new Robot; }"
    )
    return oris.World.open(tmp_path / "world.ors", report=EventLog())

"""This module declares the interfaces of VRML97's 54 standard nodes.

A declaration is a type, a name and a default. One without a default is an event. The `set_` and
`_changed` events of a field are implied.
"""

from functools import cache

from oris.scene.errors import FileLocation
from oris.scene.vrml.graph import NodeType, VrmlNode
from oris.scene.vrml.scanner import Scanner
from oris.scene.vrml.values import READERS

_BOUNDED = "SFVec3f bboxCenter 0 0 0; SFVec3f bboxSize -1 -1 -1;"
_GROUP = _BOUNDED + "MFNode children []; MFNode addChildren; MFNode removeChildren;"
_BINDABLE = "SFBool set_bind; SFBool isBound; SFTime bindTime;"
_INTERPOLATOR = "SFFloat set_fraction; MFFloat key [];"
_LIGHT = "SFFloat ambientIntensity 0; SFColor color 1 1 1; SFFloat intensity 1; SFBool on TRUE;"
_LOCAL_LIGHT = _LIGHT + "SFVec3f attenuation 1 0 0; SFVec3f location 0 0 0; SFFloat radius 100;"
_SENSOR = "SFBool enabled TRUE; SFBool isActive;"
_DRAG_SENSOR = _SENSOR + "SFBool autoOffset TRUE; SFVec3f trackPoint_changed;"
_REGION_SENSOR = (
    _SENSOR + "SFVec3f center 0 0 0; SFVec3f size 0 0 0; SFTime enterTime; SFTime exitTime;"
)
_TIMED = "SFBool loop FALSE; SFTime startTime 0; SFTime stopTime 0; SFBool isActive;"
_TEXTURE = "SFBool repeatS TRUE; SFBool repeatT TRUE;"
_SURFACE = "SFBool ccw TRUE; SFFloat creaseAngle 0; SFBool solid TRUE;"
_VERTEX_ATTRIBUTES = """SFNode color NULL; SFNode normal NULL; SFNode texCoord NULL;
    SFBool colorPerVertex TRUE; SFBool normalPerVertex TRUE;"""

_INTERFACES = {
    "Anchor": _GROUP + 'SFString description ""; MFString parameter []; MFString url [];',
    "Appearance": "SFNode material NULL; SFNode texture NULL; SFNode textureTransform NULL;",
    "AudioClip": f"""{_TIMED} SFString description ""; SFFloat pitch 1; MFString url [];
        SFTime duration_changed;""",
    "Background": f"""{_BINDABLE} MFFloat groundAngle []; MFColor groundColor [];
        MFFloat skyAngle []; MFColor skyColor 0 0 0; MFString backUrl []; MFString bottomUrl [];
        MFString frontUrl []; MFString leftUrl []; MFString rightUrl []; MFString topUrl [];""",
    "Billboard": _GROUP + "SFVec3f axisOfRotation 0 1 0;",
    "Box": "SFVec3f size 2 2 2;",
    "Collision": _GROUP + "SFBool collide TRUE; SFNode proxy NULL; SFTime collideTime;",
    "Color": "MFColor color [];",
    "ColorInterpolator": _INTERPOLATOR + "MFColor keyValue []; SFColor value_changed;",
    "Cone": "SFFloat bottomRadius 1; SFFloat height 2; SFBool side TRUE; SFBool bottom TRUE;",
    "Coordinate": "MFVec3f point [];",
    "CoordinateInterpolator": _INTERPOLATOR + "MFVec3f keyValue []; MFVec3f value_changed;",
    "Cylinder": """SFFloat radius 1; SFFloat height 2;
        SFBool side TRUE; SFBool top TRUE; SFBool bottom TRUE;""",
    "CylinderSensor": f"""{_DRAG_SENSOR} SFFloat diskAngle 0.262; SFFloat maxAngle -1;
        SFFloat minAngle 0; SFFloat offset 0; SFRotation rotation_changed;""",
    "DirectionalLight": _LIGHT + "SFVec3f direction 0 0 -1;",
    "ElevationGrid": f"""{_SURFACE} {_VERTEX_ATTRIBUTES} MFFloat height [];
        SFInt32 xDimension 0; SFFloat xSpacing 1; SFInt32 zDimension 0; SFFloat zSpacing 1;""",
    "Extrusion": f"""{_SURFACE} SFBool beginCap TRUE; SFBool endCap TRUE; SFBool convex TRUE;
        MFVec2f crossSection [1 1, 1 -1, -1 -1, -1 1, 1 1]; MFRotation orientation 0 0 1 0;
        MFVec2f scale 1 1; MFVec3f spine [0 0 0, 0 1 0];""",
    "Fog": _BINDABLE + 'SFColor color 1 1 1; SFString fogType "LINEAR"; SFFloat visibilityRange 0;',
    "FontStyle": """MFString family "SERIF"; SFBool horizontal TRUE; MFString justify "BEGIN";
        SFString language ""; SFBool leftToRight TRUE; SFFloat size 1; SFFloat spacing 1;
        SFString style "PLAIN"; SFBool topToBottom TRUE;""",
    "Group": _GROUP,
    "ImageTexture": _TEXTURE + "MFString url [];",
    "IndexedFaceSet": f"""{_SURFACE} {_VERTEX_ATTRIBUTES} SFNode coord NULL; SFBool convex TRUE;
        MFInt32 colorIndex []; MFInt32 coordIndex []; MFInt32 normalIndex [];
        MFInt32 texCoordIndex [];""",
    "IndexedLineSet": """SFNode color NULL; SFNode coord NULL; MFInt32 colorIndex [];
        SFBool colorPerVertex TRUE; MFInt32 coordIndex [];""",
    "Inline": _BOUNDED + "MFString url [];",
    "LOD": "MFNode level []; SFVec3f center 0 0 0; MFFloat range [];",
    "Material": """SFFloat ambientIntensity 0.2; SFColor diffuseColor 0.8 0.8 0.8;
        SFColor emissiveColor 0 0 0; SFFloat shininess 0.2; SFColor specularColor 0 0 0;
        SFFloat transparency 0;""",
    "MovieTexture": f"""{_TEXTURE} {_TIMED} SFFloat speed 1; MFString url [];
        SFTime duration_changed;""",
    "NavigationInfo": f"""{_BINDABLE} MFFloat avatarSize [0.25, 1.6, 0.75]; SFBool headlight TRUE;
        SFFloat speed 1; MFString type ["WALK", "ANY"]; SFFloat visibilityLimit 0;""",
    "Normal": "MFVec3f vector [];",
    "NormalInterpolator": _INTERPOLATOR + "MFVec3f keyValue []; MFVec3f value_changed;",
    "OrientationInterpolator": _INTERPOLATOR + "MFRotation keyValue []; SFRotation value_changed;",
    "PixelTexture": _TEXTURE + "SFImage image 0 0 0;",
    "PlaneSensor": f"""{_DRAG_SENSOR} SFVec2f maxPosition -1 -1; SFVec2f minPosition 0 0;
        SFVec3f offset 0 0 0; SFVec3f translation_changed;""",
    "PointLight": _LOCAL_LIGHT,
    "PointSet": "SFNode color NULL; SFNode coord NULL;",
    "PositionInterpolator": _INTERPOLATOR + "MFVec3f keyValue []; SFVec3f value_changed;",
    "ProximitySensor": _REGION_SENSOR + "SFVec3f position_changed; SFRotation orientation_changed;",
    "ScalarInterpolator": _INTERPOLATOR + "MFFloat keyValue []; SFFloat value_changed;",
    "Script": "MFString url []; SFBool directOutput FALSE; SFBool mustEvaluate FALSE;",
    "Shape": "SFNode appearance NULL; SFNode geometry NULL;",
    "Sound": """SFVec3f direction 0 0 1; SFFloat intensity 1; SFVec3f location 0 0 0;
        SFFloat maxBack 10; SFFloat maxFront 10; SFFloat minBack 1; SFFloat minFront 1;
        SFFloat priority 0; SFNode source NULL; SFBool spatialize TRUE;""",
    "Sphere": "SFFloat radius 1;",
    "SphereSensor": _DRAG_SENSOR + "SFRotation offset 0 1 0 0; SFRotation rotation_changed;",
    "SpotLight": f"""{_LOCAL_LIGHT} SFFloat beamWidth 1.570796; SFFloat cutOffAngle 0.785398;
        SFVec3f direction 0 0 -1;""",
    "Switch": "MFNode choice []; SFInt32 whichChoice -1;",
    "Text": "MFString string []; SFNode fontStyle NULL; MFFloat length []; SFFloat maxExtent 0;",
    "TextureCoordinate": "MFVec2f point [];",
    "TextureTransform": """SFVec2f center 0 0; SFFloat rotation 0; SFVec2f scale 1 1;
        SFVec2f translation 0 0;""",
    "TimeSensor": f"""{_TIMED} SFTime cycleInterval 1; SFBool enabled TRUE; SFTime cycleTime;
        SFFloat fraction_changed; SFTime time;""",
    "TouchSensor": f"""{_SENSOR} SFVec3f hitNormal_changed; SFVec3f hitPoint_changed;
        SFVec2f hitTexCoord_changed; SFBool isOver; SFTime touchTime;""",
    "Transform": f"""{_GROUP} SFVec3f center 0 0 0; SFRotation rotation 0 0 1 0;
        SFVec3f scale 1 1 1; SFRotation scaleOrientation 0 0 1 0; SFVec3f translation 0 0 0;""",
    "Viewpoint": f"""{_BINDABLE} SFFloat fieldOfView 0.785398; SFBool jump TRUE;
        SFRotation orientation 0 0 1 0; SFVec3f position 0 0 10; SFString description "";""",
    "VisibilitySensor": _REGION_SENSOR,
    "WorldInfo": 'MFString info []; SFString title "";',
}


def standard_type(name: str) -> NodeType | None:
    return _declare(name) if name in _INTERFACES else None


def default_node(name: str) -> VrmlNode:
    return VrmlNode(_declare(name), FileLocation(name))


@cache
def _declare(name: str) -> NodeType:
    node_type = NodeType(name, FileLocation(name))
    for declaration in _INTERFACES[name].split(";")[:-1]:
        scanner = Scanner(name, declaration)
        field_type, field = scanner.take(), scanner.take()
        node_type.field_types[field] = field_type
        if not scanner.token:
            node_type.events.add(field)
        else:
            read = READERS.get(field_type)
            node_type.defaults[field] = read(scanner) if read else []
    return node_type

"""This module has the natives of sound. A shape says what plays since when, and clients mix it."""

from msgspec.structs import replace

from oris.protocol.picture import MAX_SOUND_DELAY, MAX_SOUNDS, PITCH_RANGE, Playing
from oris.server.interp.vm.code import Fault
from oris.server.interp.vm.heap import Instance
from oris.server.library.effects.model_state import world_seconds
from oris.server.library.spatial.appearance import change_extras, extras_of
from oris.server.library.spatial.shapes import not_negative
from oris.server.runtime.content import ContentStore
from oris.server.runtime.environment import Environment
from oris.server.runtime.topic import Topic
from oris.server.space.body import body_of

topic = Topic("sound", "Sounds")

_SOUND_BYTES = 300
_PARAMETERS = "string file, float volume = 1.0, float pitch = 1.0, float reach = 40.0"


def _live_sounds(env: Environment, this: Instance) -> list[Playing]:
    """Returns the body's sounds that a client, even a late one, may still be playing."""
    cutoff = world_seconds(env) - MAX_SOUND_DELAY
    sounds = extras_of(body_of(this)).sounds
    return [each for each in sounds if each.until is None or each.until > cutoff]


def _set_sounds(env: Environment, this: Instance, sounds: list[Playing]) -> None:
    if tuple(sounds) != extras_of(body_of(this)).sounds:
        env.state.charge(_SOUND_BYTES * len(sounds))
        change_extras(body_of(this), sounds=tuple(sounds))


def _make_sound(
    env: Environment, content: ContentStore, file: str, volume: float, pitch: float, reach: float
) -> Playing:
    """Returns a sound that starts now. Its `until` is None, so it loops unless that is set."""
    if not 0.0 <= volume <= 1.0:
        raise Fault(f"a volume is from 0 to 1, found {volume!r}")
    if not PITCH_RANGE[0] <= pitch <= PITCH_RANGE[1]:
        raise Fault(f"a pitch is from {PITCH_RANGE[0]:g} to {PITCH_RANGE[1]:g}, found {pitch!r}")
    env.state.spend(200)
    clip = content.asset("sound", file, env.author())
    return Playing(clip, world_seconds(env), None, volume, pitch, not_negative(reach, "a reach"))


def _add(env: Environment, this: Instance, sound: Playing) -> None:
    """Adds a sound. If the body has too many, the one that would end first gives way."""
    sounds = _live_sounds(env, this)
    if len(sounds) == MAX_SOUNDS:
        one_shots = [each for each in sounds if each.until is not None]
        if not one_shots:
            raise Fault(f"{this.name} loops {MAX_SOUNDS} sounds already: stop one first")
        sounds.remove(min(one_shots, key=lambda each: each.until or 0.0))
    _set_sounds(env, this, [*sounds, sound])


@topic.native(
    f"float Situated::playSound({_PARAMETERS})",
    "Plays a file once at this object, and gives its length in milliseconds. A pitch of 2 is an "
    "octave up and twice as fast. It fades to nothing over `reach` metres.",
)
def play(
    env: Environment, content: ContentStore, this: Instance, file: str, *options: float
) -> float:
    sound = _make_sound(env, content, file, *options)
    length = content.seconds_of(sound.clip) / sound.pitch
    _add(env, this, replace(sound, until=sound.since + length))
    return 1000.0 * length


@topic.native(
    f"void Situated::loopSound({_PARAMETERS})",
    "Plays a file over and over. If it loops already, it goes on with these settings.",
)
def loop(
    env: Environment, content: ContentStore, this: Instance, file: str, *options: float
) -> None:
    sound, sounds = _make_sound(env, content, file, *options), _live_sounds(env, this)
    for number, each in enumerate(sounds):
        if each.clip == sound.clip and each.until is None:
            sounds[number] = replace(sound, since=each.since)
            _set_sounds(env, this, sounds)
            return
    _add(env, this, sound)


def _of_file(env: Environment, content: ContentStore, this: Instance, file: str) -> list[Playing]:
    """Returns the body's sounds that play this file, or all of them if the name is empty."""
    clip = content.asset("sound", file, env.author()) if file else None
    return [each for each in _live_sounds(env, this) if clip in (None, each.clip)]


@topic.native('void Situated::stopSound(string file = "")', 'Stops a file; "" stops them all.')
def stop(env: Environment, content: ContentStore, this: Instance, file: str) -> None:
    stopped = _of_file(env, content, this, file)
    _set_sounds(env, this, [each for each in _live_sounds(env, this) if each not in stopped])


@topic.native(
    'bool Situated::isSounding(string file = "")', 'Whether a file plays; "" means any file.'
)
def is_sounding(env: Environment, content: ContentStore, this: Instance, file: str) -> bool:
    sounds, now = _of_file(env, content, this, file), world_seconds(env)
    return any(each.until is None or each.until > now for each in sounds)

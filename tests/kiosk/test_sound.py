from kiosk.settings import Settings
from kiosk.sound import Cue, Speaker, samples
from tests.support.needs import program
from tests.support.office import until


async def test_each_result_reaches_alsa_as_its_own_tune(tmp_path):
    program("aplay", "alsa-utils")
    assert len({samples(cue) for cue in Cue}) == len(Cue)
    for cue in Cue:
        heard = tmp_path / cue.name
        speaker = Speaker(Settings(sound_device=f"file:FILE={heard},FORMAT=raw"))
        assert speaker.play(cue)
        await until(lambda cue=cue, f=heard: f.exists() and f.read_bytes().startswith(samples(cue)))
        speaker.stop()

// Playing a span. It is cut out as a WAV file of its own, so that a word ends exactly where its label does.

const PASSAGE_SECONDS = 120; // a longer span is played as several

function wavFile(samples, rate) {
  const [bytesPerSample, channels, pcm] = [2, 1, 1];
  const words = (...values) => Uint32Array.from(values);
  const halfWords = (...values) => Uint16Array.from(values);
  const format = [halfWords(pcm, channels), words(rate, rate * bytesPerSample), halfWords(bytesPerSample, 16)];
  const parts = ["RIFF", words(36 + samples.byteLength), "WAVE", "fmt ", words(16), ...format];
  return new Blob([...parts, "data", words(samples.byteLength), samples], { type: "audio/wav" });
}

class Player {
  // `onTime` is called for each frame of the screen while it plays, and `onStop` with whether it reached the end.
  constructor(onTime, onStop) {
    Object.assign(this, { onTime, onStop });
    this.audio = new Audio();
    this.playing = null;
    this.audio.addEventListener("ended", () => {
      const { recording, sound, passageEnd, end } = this.playing ?? {};
      if (passageEnd < end) this.play(recording, sound, passageEnd, end);
      else this.stop(true);
    });
    byId("speed").addEventListener("change", () => this.applySpeed());
  }

  // The menu is the only record of the speed, so the two cannot differ, whatever the browser restores.
  applySpeed() {
    this.audio.defaultPlaybackRate = this.audio.playbackRate = Number(byId("speed").value);
  }

  async play(recording, sound, start, end) {
    const playing = { recording, sound, end, passageEnd: Math.min(end, start + PASSAGE_SECONDS) };
    this.playing = playing;
    try {
      const samples = await recording.samples(sound, start, playing.passageEnd);
      if (this.playing !== playing) return;
      const gain = 10 ** (byId("gain").value / 20);
      const louder = gain === 1 ? samples : samples.map((sample) => clamp(gain * sample, -32768, 32767));
      URL.revokeObjectURL(this.audio.src);
      this.audio.src = URL.createObjectURL(wavFile(louder, recording.sampleRate));
      this.applySpeed();
      await this.audio.play();
    } catch (error) {
      if (this.playing !== playing) return; // it was stopped before it began
      complain(error);
      this.stop();
    }
    const follow = () => {
      if (this.playing !== playing) return;
      this.onTime(start + this.audio.currentTime);
      requestAnimationFrame(follow);
    };
    follow();
  }

  stop(hasEnded = false) {
    if (!this.playing) return;
    this.playing = null;
    this.audio.pause();
    this.onStop(hasEnded);
  }
}

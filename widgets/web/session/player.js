// Decides which row is on screen. A row is shown only once its whole moment has arrived, so all parts agree.
import { clamp, floorIndex } from "../canvas.js";
import { decode } from "../dom.js";

const INTERVAL = 1 / 30; // seconds between pictures, when Python keeps up
const AHEAD = 0.8; // seconds of playback that are fetched in advance
const BATCH = 6; // moments in a request during playback: each message costs Jupyter as much as a picture
const IN_FLIGHT = 2;
const KEPT = 48; // moments
const REST = 120; // milliseconds of quiet before neighbours are fetched

export class Player {
  playing = false;
  speed = 1;
  moment = null; // on screen
  #moments = new Map();
  #asked = new Set();
  #requests = 0;
  #generation = 0;
  #stride = 0; // of the last step
  #cost = 0; // seconds that Python takes for a moment
  #planned = 0; // playback has been requested up to this time
  #anchor = null;
  #animation = 0;
  #timer = 0;

  // `fetch(rows)` gives a promise of {moments, seconds}. `onChange` is called when anything shown has changed.
  constructor({ clock, first, fetch, onChange }) {
    Object.assign(this, { clock, fetch, onChange });
    this.receive(first);
  }

  // Goes to a moment that Python has chosen.
  async receive(moment) {
    this.wanted = moment.row;
    this.#restart();
    this.#asked.add(moment.row);
    await this.#keep(moment, this.#generation);
    if (this.wanted === moment.row) this.seek(moment.row);
  }

  seek(row, stride = 0) {
    this.wanted = clamp(row, 0, this.clock.length - 1);
    this.#stride = stride;
    if (this.playing) this.#restart();
    if (this.#moments.has(this.wanted)) this.#show(this.wanted);
    else this.onChange();
    this.#plan();
  }

  play(playing = !this.playing) {
    cancelAnimationFrame(this.#animation);
    this.playing = playing;
    if (!playing) return this.seek(this.wanted);
    this.seek(this.wanted === this.clock.length - 1 ? 0 : this.wanted);
    this.#tick();
  }

  setSpeed(speed) {
    this.speed = speed;
    this.seek(this.wanted);
  }

  // What was fetched is out of date.
  refresh() {
    this.#generation++;
    this.#asked.clear();
    for (const row of [...this.#moments.keys()]) this.#drop(row);
    this.seek(this.wanted);
  }

  stop() {
    cancelAnimationFrame(this.#animation);
    clearTimeout(this.#timer);
    this.#generation++;
    this.fetch = () => new Promise(() => {});
    this.onChange = () => {};
  }

  // The clock starts when the first picture is there, so that a slow seek skips nothing.
  #restart() {
    this.#anchor = null;
    this.#planned = this.clock[this.wanted];
  }

  #now() {
    return this.#anchor.time + (this.speed * (performance.now() - this.#anchor.wall)) / 1000;
  }

  #tick() {
    if (!this.playing) return;
    this.#animation = requestAnimationFrame(() => this.#tick());
    if (!this.#anchor) {
      if (this.moment?.row !== this.wanted) return;
      this.#anchor = { time: this.clock[this.wanted], wall: performance.now() };
    }
    const due = floorIndex(this.clock, this.#now());
    const ready = Math.max(...[...this.#moments.keys()].filter((row) => row <= due));
    if (ready > this.moment.row) this.#show((this.wanted = ready));
    if (this.wanted === this.clock.length - 1) this.play(false);
    else this.#plan();
  }

  #show(row) {
    const old = this.moment;
    this.moment = this.#moments.get(row);
    if (old && this.#moments.get(old.row) !== old) old.picture?.close();
    this.onChange();
  }

  #isNew = (row) => row >= 0 && row < this.clock.length && !this.#moments.has(row) && !this.#asked.has(row);

  #plan() {
    clearTimeout(this.#timer);
    if (this.playing && this.#anchor) return this.#planPlayback();
    if (this.#requests) return; // whatever is wanted when it returns comes next: the last request wins
    if (this.#isNew(this.wanted)) return this.#request([this.wanted]);
    if (this.playing) return;
    const stride = Math.abs(this.#stride) <= 10 ? this.#stride : 0;
    const steps = stride ? [stride, 2 * stride, 3 * stride, -Math.sign(stride)] : [1, 2, -1];
    const next = steps.map((step) => this.wanted + step).find(this.#isNew);
    // Going back may mean decoding from a key frame, which would hold up the user's next request.
    const wait = stride && next - this.wanted !== steps[3] ? 0 : next > this.wanted ? REST : 3 * REST;
    if (next !== undefined) this.#timer = setTimeout(() => this.#request([next]), wait);
  }

  // If Python is slower than the video, pictures are spaced further apart and the clock keeps real time.
  #planPlayback() {
    const now = this.#now();
    const interval = this.speed * clamp(1.15 * this.#cost, INTERVAL, 0.25);
    this.#planned = Math.max(this.#planned, now);
    while (this.#requests < IN_FLIGHT && this.#planned < now + this.speed * AHEAD) {
      const rows = new Set();
      for (let count = 0; count < clamp((BATCH * INTERVAL) / this.#cost, 1, BATCH); count++) {
        this.#planned += interval;
        rows.add(floorIndex(this.clock, this.#planned + interval / 4));
      }
      const fresh = [...rows].filter((row) => row > this.moment.row && this.#isNew(row));
      if (fresh.length) this.#request(fresh);
    }
  }

  async #request(rows) {
    const generation = this.#generation;
    this.#requests++;
    for (const row of rows) this.#asked.add(row);
    const failed = (error) => ({ moments: rows.map((row) => ({ row, problem: error.message })), seconds: 0 });
    const { moments, seconds } = await this.fetch(rows).catch(failed);
    if (this.playing && this.#anchor) this.#cost += 0.15 * (seconds / rows.length - this.#cost);
    await Promise.all(moments.map((moment) => this.#keep(moment, generation)));
    this.#requests--;
    if (!(this.playing && this.#anchor)) {
      if (this.#moments.has(this.wanted)) this.#moments.get(this.wanted) === this.moment || this.#show(this.wanted);
      else if (this.#isOnTheWay(rows[0])) this.#show(rows[0]);
    }
    this.#plan();
  }

  // While the slider is dragged, pictures of places already passed are better than none.
  #isOnTheWay(row) {
    return this.#moments.has(row) && this.moment && (row - this.moment.row) * (this.wanted - row) > 0;
  }

  async #keep(moment, generation) {
    if (moment.jpeg) moment.picture = await decode(moment.jpeg);
    if (generation !== this.#generation) return moment.picture?.close();
    this.#asked.delete(moment.row);
    this.#drop(moment.row);
    this.#moments.set(moment.row, moment);
    if (this.#moments.size > KEPT) this.#drop([...this.#moments.keys()].find((row) => row !== this.wanted));
  }

  #drop(row) {
    const moment = this.#moments.get(row);
    this.#moments.delete(row);
    if (moment !== this.moment) moment?.picture?.close();
  }
}

// A video as single frames from the server, so that any codec plays and each number is exact.

import { el } from "./page.js";
import { clock, frameUrl } from "./videos.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 4];

/** `moved` is called whenever `frame` changes. */
export function player({ content, times, size }, first, moved, signal) {
  const image = el("img", { alt: "The current frame", width: size[0], height: size[1] });
  const fault = el("p", { class: "fault", hidden: true });
  const time = el("span", { class: "hint" });
  const last = times.length - 1;
  let loading, start; // `start` is set while it plays: where and when that began

  const load = async () => {
    if (loading) return;
    const number = (loading = { number: self.frame }).number;
    const url = frameUrl(content, number);
    const arrived = await Object.assign(new Image(), { src: url }).decode().then(() => true, () => false);
    if (arrived) image.src = url;
    else {
      const reply = await fetch(url).then((answer) => answer.json()).catch(() => ({}));
      fault.textContent = reply.error ?? `Frame ${number} did not arrive.`;
    }
    [fault.hidden, image.dataset.frame, loading] = [arrived, number, null];
    if (number !== self.frame) load();
  };
  const show = (number) => {
    self.frame = field.value = Math.min(Math.max(Math.round(number) || 0, 0), last);
    time.textContent = `of ${last} · ${clock(times[self.frame], 2)}`;
    load();
    moved(self.frame);
  };
  const frameAt = (second) => {
    let [low, high] = [0, last];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (times[middle] <= second + 1e-3) low = middle;
      else high = middle - 1;
    }
    return low;
  };
  const tick = (run) => {
    if (start !== run || signal.aborted) return;
    const due = frameAt(run.second + ((performance.now() - run.at) / 1000) * speed.value);
    if (due !== self.frame && !loading) show(due);
    if (self.frame === last) play(false);
    else requestAnimationFrame(() => tick(run));
  };
  const play = (on) => {
    if (on && self.frame === last) show(0);
    start = on && { second: times[self.frame], at: performance.now() };
    toggle.textContent = on ? "Pause" : "Play";
    if (on) tick(start);
  };
  const seek = (number) => (play(false), show(number));
  const faster = (steps) => {
    speed.selectedIndex = Math.min(Math.max(speed.selectedIndex + steps, 0), SPEEDS.length - 1);
    play(!!start);
  };
  const step = (sign) => (event) =>
    seek(event.shiftKey ? frameAt(times[self.frame] + sign) + (sign > 0 && times[self.frame + 1] > times[self.frame] + 1) : self.frame + sign);

  const toggle = el("button", { class: "primary", onclick: () => play(!start) }, "Play");
  const field = el("input", { type: "number", "aria-label": "Frame", onchange: () => seek(field.value) });
  const speed = el(
    "select",
    { "aria-label": "Speed", onchange: () => faster(0) },
    SPEEDS.map((value) => el("option", { value, selected: value === 1 }, `${value}×`)),
  );
  const self = {
    frame: first,
    seek,
    screen: el("div", { class: "screen" }, image, fault),
    controls: [
      toggle,
      el("button", { onclick: step(-1), "aria-label": "Previous frame" }, "◂"),
      el("button", { onclick: step(1), "aria-label": "Next frame" }, "▸"),
      speed,
      field,
      time,
    ],
    keys: {
      " ": () => play(!start),
      arrowleft: step(-1),
      arrowright: step(1),
      home: () => seek(0),
      end: () => seek(last),
      "[": () => faster(-1),
      "]": () => faster(1),
    },
  };
  return self;
}

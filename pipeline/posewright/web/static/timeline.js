// A zoomable strip of a video's frames, with its holds. Marks of the chosen one can be dragged.

import { el } from "./page.js";

export const MARKS = ["before", "start", "best", "end", "after"];
const [HEIGHT, TOP, BASE, FEWEST] = [104, 30, 80, 20];

/** `on` has `seek(frame)`, `choose(hold)` and `mark(name, frame)`. */
export function timeline(frames, on, signal) {
  const svg = el("svg", { class: "timeline", height: HEIGHT, role: "img", "aria-label": "Timeline" });
  let [from, span] = [0, frames];
  let shown = { holds: [], proposals: [], frame: 0 };
  let dragged;
  const width = () => svg.clientWidth || 1;
  const x = (frame) => ((frame + 0.5 - from) / span) * width();
  const frameAt = ({ clientX }) => {
    const frame = Math.floor(from + ((clientX - svg.getBoundingClientRect().left) / width()) * span);
    return Math.min(Math.max(frame, 0), frames - 1);
  };
  const look = (first) => (from = Math.min(Math.max(first, 0), frames - span));

  const shape = (hold, kind) => {
    const corners = [[hold.before, BASE], [hold.start, TOP], [hold.end, TOP], [hold.after, BASE]];
    const room = Math.floor((x(hold.end) - x(hold.start)) / 7);
    return el(
      "g",
      { class: kind, onpointerdown: () => kind === "hold" && on.choose(hold) },
      el("polygon", { points: corners.map(([frame, y]) => `${x(frame)},${y}`).join(" ") }),
      el("text", { x: x((hold.start + hold.end) / 2), y: BASE - 10 }, hold.pose.slice(0, room)),
      el("circle", { cx: x(hold.best), cy: TOP, r: 3 }),
    );
  };
  const handle = (name) => {
    const y = { before: BASE, after: BASE, best: TOP - 14 }[name] ?? TOP;
    const attributes = { class: "handle", cx: x(shown.chosen[name]), cy: y, r: 7, "data-mark": name };
    return el("circle", attributes, el("title", {}, name.toUpperCase()));
  };
  const ticks = () => {
    const rough = Math.max(1, (80 * span) / width());
    const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
    const numbers = Array.from({ length: span / step + 2 }, (_, n) => (Math.ceil(from / step) + n) * step);
    return numbers.map((frame) => [
      el("line", { x1: x(frame), x2: x(frame), y1: 0, y2: BASE + 5 }),
      el("text", { x: x(frame), y: HEIGHT - 6 }, String(frame)),
    ]);
  };
  const draw = (changes = {}) => {
    shown = { ...shown, ...changes };
    const { holds, proposals, chosen, frame } = shown;
    if ("frame" in changes && (frame < from || frame >= from + span)) look(frame - span / 4);
    const visible = (hold) => hold.after >= from && hold.before <= from + span;
    svg.replaceChildren(
      el("g", { class: "ticks" }, ticks()),
      ...proposals.filter(visible).map((hold) => shape(hold, "proposal")),
      ...holds.filter(visible).map((hold) => shape(hold, hold === chosen ? "chosen" : "hold")),
      el("line", { class: "now", x1: x(frame), x2: x(frame), y1: 0, y2: BASE + 8 }),
      ...MARKS.filter((name) => chosen?.[name] != null).map(handle),
    );
  };
  const zoom = (factor, around = shown.frame) => {
    const share = (around - from) / span;
    span = Math.min(Math.max(span / factor, FEWEST), frames);
    look(around - share * span);
    draw();
  };

  svg.onpointerdown = (event) => {
    svg.setPointerCapture(event.pointerId);
    dragged = event.target.dataset.mark;
    on.seek(dragged ? shown.chosen[dragged] : frameAt(event));
  };
  svg.onpointermove = (event) => svg.hasPointerCapture(event.pointerId) && on.seek(frameAt(event));
  svg.onpointerup = () => dragged && shown.chosen[dragged] !== shown.frame && on.mark(dragged, shown.frame);
  const onwheel = (event) => {
    event.preventDefault();
    look(from + (event.deltaX / width()) * span);
    zoom(Math.exp(-event.deltaY / 400), frameAt(event));
  };
  svg.addEventListener("wheel", onwheel, { passive: false });
  const observer = new ResizeObserver(() => draw());
  observer.observe(svg);
  signal.onabort = () => observer.disconnect();
  return { svg, draw, zoom };
}

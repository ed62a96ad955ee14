// A skeleton on its image, with joints coloured by probability.

import { address, badge, el, fileName, search, tag } from "./page.js";

// From red through amber to blue, which colour-blind eyes tell apart too.
const SCALE = [
  [0.3, [229, 57, 53]],
  [0.7, [255, 193, 7]],
  [0.9, [129, 212, 250]],
  [1, [30, 136, 229]],
];

export function colour(probability) {
  const next = SCALE.findIndex(([stop]) => stop >= probability);
  if (next <= 0) return `rgb(${SCALE.at(next)[1]})`;
  const [[low, from], [high, to]] = [SCALE[next - 1], SCALE[next]];
  const share = (probability - low) / (high - low);
  return `rgb(${from.map((part, n) => Math.round(part + share * (to[n] - part)))})`;
}

/** Each joint as it stands: the card's, unless its review has settled it. */
export function jointsOf(card, skeleton) {
  const settled = card.review?.joints ?? {};
  return skeleton.joints.map((name, n) => {
    const own = Object.hasOwn(settled, name);
    const dropped = card.review?.verdict === "rejected" || (own && !settled[name]);
    const [x, y] = (own && settled[name]) || card.keypoints[n] || [];
    const kept = !dropped && (own || (card.kept?.[n] ?? true));
    const probability = dropped ? 0 : own ? 1 : (card.probability?.[n] ?? 1);
    return { name, x, y, kept, probability, dropped, settled: own && !dropped };
  });
}

/** An <svg> in the image's own pixels. Its `draw` shows joints; its `dots` are theirs. */
export function figure(card, skeleton, size = 256, margin = 1) {
  const side = Math.ceil(margin * Math.max(card.right - card.left, card.bottom - card.top));
  const left = Math.round((card.left + card.right - side) / 2);
  const top = Math.round((card.top + card.bottom - side) / 2);
  const href = `api/images/${card.image}?${search({ left, top, side, size })}`;
  const r = side / (size > 256 ? 75 : 45);
  const [lefts, rights] = [0, 1].map((end) => new Set(skeleton.pairs.map((pair) => pair[end])));
  const limbs = skeleton.limbs.map((ends) => {
    const all = (names) => ends.every((end) => names.has(skeleton.joints[end]));
    return el("line", { class: all(lefts) ? "left" : all(rights) ? "right" : "middle" });
  });
  const dots = skeleton.joints.map(() => el("circle", { r }, el("title")));
  const svg = el(
    "svg",
    { class: "figure", viewBox: `${left - 0.5} ${top - 0.5} ${side} ${side}` },
    el("image", { href, x: left - 0.5, y: top - 0.5, width: side, height: side }),
    el("g", { class: "limbs" }, limbs),
    dots,
  );
  const set = (node, values) => Object.entries(values).forEach((pair) => node.setAttribute(...pair));
  const draw = (joints) => {
    skeleton.limbs.forEach((ends, n) => {
      const [a, b] = ends.map((end) => joints[end]);
      if (a.x == null || b.x == null) return limbs[n].remove();
      set(limbs[n], { x1: a.x, y1: a.y, x2: b.x, y2: b.y, "data-kept": a.kept && b.kept });
    });
    joints.forEach((joint, n) => {
      if (joint.x == null) return dots[n].remove();
      const paint = colour(joint.probability);
      set(dots[n], { cx: joint.x, cy: joint.y, fill: paint, color: paint, "data-kept": joint.kept });
      set(dots[n], { "data-settled": joint.settled });
      dots[n].firstChild.textContent = `${joint.name}: ${state(joint)}`;
    });
  };
  draw(jointsOf(card, skeleton));
  return Object.assign(svg, { draw, dots, square: { left, top, side } });
}

export function state({ dropped, settled, kept, probability }) {
  if (dropped) return "left out";
  return settled ? "settled" : `${probability.toFixed(2)}${kept ? "" : ", not kept"}`;
}

/** A tile that opens its sample. `from` says which list it stands in. */
export function tile(card, skeleton, from, note = tag(card.action)) {
  const verdict = card.review?.verdict ?? card.decision;
  return el(
    "a",
    { class: "tile", href: address({ ...from, sample: card.sample }), title: card.source },
    figure(card, skeleton),
    el("strong", {}, fileName(card.source)),
    el("span", { class: "line" }, el("span", {}, note), verdict && badge(verdict)),
    card.review && el("span", { class: "mark" }, "reviewed"),
  );
}

export function legend() {
  const dot = (attributes) =>
    el("svg", { class: "figure key", viewBox: "-6 -6 12 12" }, el("circle", { r: 4.5, ...attributes }));
  return el(
    "p",
    { class: "legend" },
    "Probability",
    [0.3, 0.5, 0.7, 0.9, 1].map((p) => el("span", {}, dot({ fill: colour(p) }), String(p))),
    el("span", {}, dot({ color: colour(0.5), "data-kept": "false" }), "not kept"),
    el("span", {}, el("i", { class: "left" }), "its left"),
    el("span", {}, el("i", { class: "right" }), "its right"),
  );
}
